// Package e2e tests the built binary through its external interfaces.
package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

var binary string

// canaryVariable is the server's whole environment, apart from a PATH in which chats find bash.
const canaryVariable = "CLOUD_SECRET=planted"

// TestMain builds the binary, unless CROFT_BINARY names one.
func TestMain(m *testing.M) {
	if binary = os.Getenv("CROFT_BINARY"); binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "croft-e2e")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "croft")
	status := 1
	if output, err := exec.Command("go", "build", "-o", binary, "..").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, output)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// outputBuffer collects what a process writes while the test reads it.
type outputBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *outputBuffer) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *outputBuffer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// server is a running binary. Its Client is set by login.
type server struct {
	*apptest.Client
	t              testing.TB
	dir, url, key  string
	flags          []string
	process        *exec.Cmd
	exited         chan error
	stdout, stderr *outputBuffer
	startProcess   func(*exec.Cmd) error
}

// startServer starts the binary on an empty data directory.
func startServer(t testing.TB, flags ...string) *server {
	t.Helper()
	s := newServer(t, filepath.Join(t.TempDir(), "data"), flags...)
	s.start()
	return s
}

// newServer returns a server that has not been started.
func newServer(t testing.TB, dataDirectory string, flags ...string) *server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	s := &server{t: t, dir: dataDirectory, url: "http://" + listener.Addr().String(), startProcess: (*exec.Cmd).Start}
	s.flags = append([]string{"--data", s.dir, "--listen", listener.Addr().String()}, flags...)
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			t.Logf("the server's log:\n%s", s.stderr)
		}
	})
	return s
}

// launchProcess starts the server without waiting for it to be ready.
func (s *server) launchProcess() {
	s.t.Helper()
	process, exited := exec.Command(binary, s.flags...), make(chan error, 1)
	s.process, s.exited, s.stdout, s.stderr = process, exited, &outputBuffer{}, &outputBuffer{}
	process.Env, process.Stdout, process.Stderr = []string{canaryVariable, "PATH=/usr/bin:/bin"}, s.stdout, s.stderr
	require.NoError(s.t, s.startProcess(process))
	go func() {
		exited <- process.Wait()
		close(exited)
	}()
}

func (s *server) start() {
	s.t.Helper()
	s.launchProcess()
	apptest.WaitUntil(s.t, "the server to start", func() bool {
		require.Empty(s.t, s.exited, s.stderr.String())
		return strings.Contains(s.stderr.String(), "Croft is running")
	})
	response, err := http.Get(s.url + "/healthz")
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	require.Equal(s.t, http.StatusOK, response.StatusCode)
}

// login gets a key to apptest.Scope from croft admin, and connects with it.
func (s *server) login() *server {
	s.t.Helper()
	s.key = strings.TrimSuffix(s.runCommand("", "admin", "key", "--email", apptest.Owner, "--scope", apptest.Scope), "\n")
	s.Client = apptest.Connect(s.t, s.url+"/mcp", s.key)
	return s
}

func (s *server) kill() {
	_ = s.process.Process.Kill()
	<-s.exited //nolint:errcheck // the error only reports the kill
}

// stop asks the server to shut down, and requires a clean exit.
func (s *server) stop() {
	s.t.Helper()
	require.NoError(s.t, s.process.Process.Signal(syscall.SIGTERM))
	require.NoError(s.t, <-s.exited)
}

// newCommand returns a croft command with this server's directory, URL and key in its environment.
func (s *server) newCommand(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.t.Context(), binary, args...)
	command.Env = []string{"CROFT_DATA=" + s.dir, "CROFT_URL=" + s.url, "CROFT_KEY=" + s.key}
	return command
}

// tryCommand runs a croft command to completion.
func (s *server) tryCommand(stdin string, args ...string) (stdout, stderr string, err error) {
	command, out, log := s.newCommand(args...), &outputBuffer{}, &outputBuffer{}
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), out, log
	err = command.Run()
	return out.String(), log.String(), err
}

// runCommand is tryCommand for a command that must succeed. It returns the standard output.
func (s *server) runCommand(stdin string, args ...string) string {
	s.t.Helper()
	stdout, stderr, err := s.tryCommand(stdin, args...)
	require.NoError(s.t, err, stderr)
	return stdout
}
