// Package testtool finds and starts third-party programs for tests. It installs nothing.
package testtool

import (
	"bytes"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Find returns the path of a program on PATH. If it is missing the test is skipped or, where CI is set, fails.
func Find(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%s is not on PATH, and CI must not skip tests", name)
	} else if err != nil {
		t.Skipf("%s is not on PATH; install it to run this test", name)
	}
	return path
}

// GetFreeAddress returns a loopback host:port on which nothing listens.
func GetFreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// nodeOnLoopback restricts to loopback the Node servers that accept only a port, and would listen on every interface.
const nodeOnLoopback = `import net from "node:net";
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", rest.find((arg) => typeof arg === "function"));
};`

// Serve starts a server that stops when the test ends, and returns its host:port once it listens.
// Its port is in the variable PORT, and takes the place of {port} in args.
func Serve(t testing.TB, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), Find(t, name))
	address := GetFreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	for _, arg := range args {
		command.Args = append(command.Args, strings.ReplaceAll(arg, "{port}", port))
	}
	var output bytes.Buffer
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = t.TempDir(), &output, &output, time.Second
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + command.Dir, "TMPDIR=" + command.Dir, "PORT=" + port,
		"NODE_OPTIONS=--import=data:text/javascript," + url.PathEscape(nodeOnLoopback),
	}
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() {
			t.Logf("%s said:\n%s", name, &output)
		}
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond, "%s did not start to listen", name)
	return address
}
