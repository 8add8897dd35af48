//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/testtool"
)

// The tutorial's sh blocks run in order in one shell. A text block is the exact output of the sh block above it.
func TestEveryCommandOfTheTutorialRuns(t *testing.T) {
	testtool.Find(t, "jq")
	tutorial, err := os.ReadFile("../docs/tutorial.md")
	require.NoError(t, err)
	const separator = "--- end of block ---\n"
	var script strings.Builder
	blockCount, expectedOutputs := 0, map[int]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(string(tutorial), -1) {
		if block[1] == "text" {
			expectedOutputs[blockCount-1] = block[2]
			continue
		}
		require.Equal(t, "sh", block[1], "the language of a code block")
		fmt.Fprintf(&script, "%secho '%s'\n", block[2], strings.TrimSpace(separator))
		blockCount++
	}
	require.NotEmpty(t, expectedOutputs)

	outputs := strings.Split(runTutorialScript(t, script.String()), separator)
	require.Len(t, outputs, blockCount+1)
	for index, expected := range expectedOutputs {
		assert.Equal(t, expected, outputs[index], "the output of sh block %d", index+1)
	}
}

// runTutorialScript runs script in the repository's root with an empty home directory, and returns its standard output.
func runTutorialScript(t *testing.T, script string) string {
	home, binDirectory, address := t.TempDir(), t.TempDir(), testtool.GetFreeAddress(t)
	// The go command keeps its real caches and settings, which it would otherwise look for in the empty home directory.
	goSettings, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOENV").Output()
	require.NoError(t, err)
	goPaths := strings.Split(string(goSettings), "\n")

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	stdout, stderr := &outputBuffer{}, &outputBuffer{}
	shell := exec.CommandContext(ctx, "bash", "-eu", "-o", "pipefail", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay = "..", stdout, stderr, time.Second
	shell.Env = append(os.Environ(),
		"HOME="+home, "PATH="+binDirectory+string(filepath.ListSeparator)+os.Getenv("PATH"), "CROFT_LISTEN="+address, "CROFT_URL=http://"+address,
		"GOBIN="+binDirectory, "GOCACHE="+goPaths[0], "GOMODCACHE="+goPaths[1], "GOENV="+goPaths[2], "XDG_CONFIG_HOME="+t.TempDir())
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, shell.Start())
	defer syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) //nolint:errcheck // the server outlives only a failed script
	require.NoError(t, shell.Wait(), "standard output:\n%s\nstandard error:\n%s", stdout, stderr)
	return stdout.String()
}
