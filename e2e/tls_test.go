package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/testtool"
)

// startProgram starts program, and returns once its output contains ready. stop, or the end of the test, kills it.
func startProgram(t *testing.T, env []string, ready, program string, args ...string) (stop func()) {
	t.Helper()
	command, log := exec.Command(program, args...), &outputBuffer{}
	command.Env, command.Stdout, command.Stderr = env, log, log
	require.NoError(t, command.Start())
	stop = func() { _, _ = command.Process.Kill(), command.Wait() }
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Logf("%s said:\n%s", program, log)
		}
	})
	apptest.WaitUntil(t, ready, func() bool {
		require.NotContains(t, log.String(), "ERROR")
		return strings.Contains(log.String(), ready)
	})
	return stop
}

// pebble is Let's Encrypt's test certificate authority, configured to resolve every name to loopback.
type pebble struct {
	directory string
	// trustFile holds the certificate of its API, and roots holds its issuing certificates.
	trustFile string
	roots     *x509.CertPool
	stop      func()
}

func startPebble(t *testing.T, challengePort string) pebble {
	dns := testtool.Serve(t, "pebble-challtestsrv", "-dnsserver", "127.0.0.1:{port}", "-management", testtool.GetFreeAddress(t),
		"-defaultIPv4", "127.0.0.1", "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01=", "-doh=")
	tlsServer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	t.Cleanup(tlsServer.Close)
	key, err := x509.MarshalPKCS8PrivateKey(tlsServer.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	api, management := testtool.GetFreeAddress(t), testtool.GetFreeAddress(t)
	p := pebble{directory: "https://" + api + "/dir", roots: x509.NewCertPool()}
	p.trustFile = write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tlsServer.Certificate().Raw}))
	config := write(fmt.Appendf(nil, `{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "tlsPort": %s, "httpPort": %[3]s,
		"certificate": %q, "privateKey": %q, "keyAlgorithm": "ecdsa", "retryAfter": {"authz": 1, "order": 1}}}`,
		api, management, challengePort, p.trustFile, write(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	p.stop = startProgram(t, []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}, "ACME directory available",
		testtool.Find(t, "pebble"), "-config", config, "-dnsserver", dns)
	for _, address := range []string{api, management} {
		apptest.WaitUntil(t, "Pebble to listen", func() bool {
			connection, err := net.Dial("tcp", address)
			return err == nil && connection.Close() == nil
		})
	}
	require.True(t, p.roots.AppendCertsFromPEM([]byte(fetchText(t, tlsServer.Client(), "https://"+management+"/roots/0"))))
	return p
}

func TestTLSGetsACertificateAndKeepsIt(t *testing.T) {
	address := testtool.GetFreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	authority := startPebble(t, port)
	flags := []string{"--data", t.TempDir(), "--listen", address, "--tls", "--acme-directory", authority.directory, "--url"}
	for _, url := range []string{"", "http://croft.test", "https://127.0.0.1"} {
		(&server{t: t}).runFailingCommand("--tls needs", append(flags, url)...)
	}
	start := func() func() {
		return startProgram(t, []string{"SSL_CERT_FILE=" + authority.trustFile}, "the certificate is ready", binary, append(flags, "https://croft.test")...)
	}
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authority.roots}, DisableKeepAlives: true, ForceAttemptHTTP2: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", address) },
	}}
	stop := start()
	assert.Equal(t, "ok\n", fetchText(t, client, "https://croft.test/healthz"))
	_, err := client.Get("https://other.test/healthz") //nolint:bodyclose // there is no response
	assert.ErrorContains(t, err, "tls:")

	stop()
	authority.stop()
	start()
	assert.Contains(t, fetchText(t, client, "https://croft.test/signin"), "Croft")
}
