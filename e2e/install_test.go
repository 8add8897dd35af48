//go:build unix

package e2e

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/testtool"
)

func TestTheInstallScriptTakesOnlyWhatMatchesItsChecksum(t *testing.T) {
	testtool.Find(t, "curl")
	release, home, name := t.TempDir(), t.TempDir(), "croft-"+runtime.GOOS+"-"+runtime.GOARCH
	archive, program, trust := filepath.Join(release, name+".tar.gz"), filepath.Join(home, ".local/bin/croft"), filepath.Join(t.TempDir(), "ca.pem")
	pack := func(script string) {
		dir := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name, "croft"), []byte("#!/bin/sh\n"+script), 0o700))
		require.NoError(t, exec.Command("tar", "-czf", archive, "-C", dir, name).Run())
	}
	sum := func() {
		content, err := os.ReadFile(archive)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(archive+".sha256", fmt.Appendf(nil, "%x  %s.tar.gz\n", sha256.Sum256(content), name), 0o600))
	}
	host := httptest.NewTLSServer(http.FileServer(http.Dir(release)))
	defer host.Close()
	require.NoError(t, os.WriteFile(trust, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw}), 0o600))
	install := func(from, expectedMessage, installed string) {
		t.Helper()
		command := exec.Command("sh", "../packaging/install.sh", from)
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "CURL_CA_BUNDLE=" + trust}
		output, err := command.CombinedOutput()
		assert.Contains(t, string(output), expectedMessage)
		assert.Equal(t, expectedMessage == "Installed", err == nil)
		version, _ := exec.Command(program).Output()
		assert.Equal(t, installed+"\n", string(version))
		left, _ := os.ReadDir(filepath.Dir(program))
		assert.Len(t, left, 1)
	}

	pack("echo one")
	sum()
	install(host.URL+"/", "Installed", "one")
	pack("echo two")
	install(host.URL, "does not match its checksum", "one")
	sum()
	install(host.URL+"/absent", "could not get", "one")
	install("http://"+host.Listener.Addr().String(), "not an https URL", "one")
	install(release, "Installed", "two")
	pack("exit 1")
	sum()
	install(release, "does not run", "two")
}
