//go:build unix

package filesystem

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/testtool"
)

func (f fixture) runShell(command string) Result { return f.call("bash", input{"command": command}) }

func (f fixture) isReadOnly(command string) bool {
	return !f.plan("bash", input{"command": command}).Writes
}

func TestCommandsAreClassifiedAgainstRealDirectory(t *testing.T) {
	f := newFixture(t, map[string]string{"src/a.txt": "a", "odd/-o": ""})
	for _, command := range []string{"ls", "cat src/*.txt", "grep -r a src", "cd src && cat a.txt", "cat self/src/a.txt", "cat " + f.path + "/src/*"} {
		assert.True(t, f.isReadOnly(command), command)
		assert.False(t, f.runShell(command).Failed, command)
	}
	for _, command := range []string{
		"cat out/key", "cat o*/key", "cat out/../private/key", "cd out", "cat vault/key", "cd var && cat data/key", "cat var/*/k?y", "cat < vault/key",
		"grep -r SECRET", "grep -r SECRET var", "grep -r SECRET va?", "cd var; rg SECRET", "find .", "ls -R", "diff src var", "cd odd; sort *", "cat pipe",
	} {
		assert.False(t, f.isReadOnly(command), command)
		_, err := f.RunReadOnly(t.Context(), "bash", encode(input{"command": command}))
		assert.ErrorContains(t, err, "needs approval", command)
	}
}

func TestReadOnlyCommandsExecuteNothingFromDirectory(t *testing.T) {
	testtool.Find(t, "git")
	t.Setenv("HOME", t.TempDir())
	opened, err := Policy{Anywhere: true}.Open(t.TempDir())
	require.NoError(t, err)
	defer opened.Close()
	f := fixture{opened, t}
	assert.False(t, f.isReadOnly("git status"), "it would look for a repository further up")
	require.False(t, f.runShell("git init -q && mkdir sub && echo a > a && git add a && git -c user.name=a -c user.email=a@example.com commit -qm a").Failed)
	f.runShell(`printf '#!/bin/sh\n: > ran\n' > ls; chmod +x ls; cp ls .git/hooks/post-index-change; touch -t 200001010000 a`)
	t.Setenv("PATH", ".:"+f.path+":"+os.Getenv("PATH"))
	for _, command := range []string{"ls", "git diff", "git status", "cd sub && git log"} {
		require.True(t, f.isReadOnly(command), command)
		assert.False(t, f.runShell(command).Failed, command)
	}
	assert.NoFileExists(t, f.path+"/ran")
	for _, key := range []string{"core.fsmonitor", "diff.external", "filter.x.clean", "diff.x.textconv", "include.path", "core.worktree"} {
		require.False(t, f.runShell("cp .git/config saved && git config "+key+" ../sub").Failed)
		assert.False(t, f.isReadOnly("git status"), key)
		f.runShell("mv saved .git/config")
		require.True(t, f.isReadOnly("git status"), key)
	}
	f.runShell("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub")
	assert.False(t, f.isReadOnly("git status"), "a submodule has settings of its own")
}

func TestAFileThatIsRewrittenWithinOneTickIsStillAChange(t *testing.T) {
	f := newFixture(t, map[string]string{"v": "1"})
	require.NoError(t, os.Chtimes(f.path+"/v", time.Time{}, time.Now().Add(time.Hour)))
	for _, version := range []string{"2", "3"} {
		changes := f.runShell("cp -p v .stamp; printf " + version + " > v; touch -r .stamp v; rm .stamp").Changes
		require.Len(t, changes, 1)
		assert.Equal(t, version, string(changes[0].After))
	}
}

func TestEnvironmentInputAndOutput(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "planted")
	f := newFixture(t, nil)
	assert.NotContains(t, f.runShell("env").Text, "planted")
	assert.Equal(t, Result{Text: "a\nb\n[Ended with exit status 3.]", Failed: true}, f.runShell("cat; wait; echo a; printf b >&2; exit 3"))
	text := f.runShell("seq 1000000").Text
	assert.Less(t, len(text), 2*outputEdgeBytes+100)
	assert.True(t, strings.HasPrefix(text, "1\n2\n") && strings.HasSuffix(text, "\n1000000\n") && strings.Contains(text, "bytes left out"))
}

func TestACommandsChangesCanBeUndone(t *testing.T) {
	f := newFixture(t, map[string]string{
		"v.json": "1\n", "gone": "bye", "empty": "", "same": "x", "run": "x", "big": strings.Repeat("x", maxCapturedFile+1), ".gitignore": "*.env\n", "my.env": "mine",
	})
	changes := f.runShell("echo 2 > v.json; rm gone empty; touch same; chmod +x run; echo >> big; : > .gitignore; mkdir d; echo n > d/new; ln -s same link").Changes
	var seen []string
	for _, c := range changes {
		seen = append(seen, c.Path+map[bool]string{true: "+"}[c.Created]+map[bool]string{true: "-"}[c.Deleted]+map[bool]string{true: "?"}[c.Omitted])
	}
	require.Equal(t, []string{".gitignore", "big?", "d/new+", "empty-", "gone-", "link+?", "run", "v.json"}, seen)
	assert.ErrorContains(t, f.RevertAll(changes), "big, link")
	for _, c := range changes {
		assert.Equal(t, c.Omitted, f.Revert(c, nil) != nil, c.Path)
	}
	assert.Equal(t, "1\nbyemine", f.runShell("test ! -x run -a ! -e d/new && cat v.json gone empty my.env").Text)
}

// backgroundCommand starts a process that keeps the pipe open until it exits.
const backgroundCommand = "echo x > changed; (echo up; exec sleep 600) > pipe &"

// waitForExit waits for backgroundCommand to start, calls stop, and waits for the process to exit.
func waitForExit(t *testing.T, f fixture, stop func()) {
	pipe, err := os.Open(f.path + "/pipe")
	require.NoError(t, err)
	defer pipe.Close()
	_ = pipe.SetReadDeadline(time.Now().Add(time.Minute)) // not every system has deadlines for named pipes
	_, err = bufio.NewReader(pipe).ReadString('\n')
	require.NoError(t, err)
	stop()
	_, err = io.ReadAll(pipe)
	require.NoError(t, err)
}

func TestChildProcessesExitWithCommand(t *testing.T) {
	for expected, in := range map[string]input{
		"[Stopped before":  {"command": backgroundCommand + " wait"},
		"[Stopped after 2": {"command": backgroundCommand + " wait", "timeout_seconds": 2},
		"[No output":       {"command": backgroundCommand + " until test -e go; do sleep 0.01; done"},
	} {
		f := newFixture(t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan Result, 1)
		go func() {
			result, err := f.Run(ctx, "bash", encode(in))
			assert.NoError(t, err)
			results <- result
		}()
		waitForExit(t, f, func() {
			if f.create(map[string]string{"go": ""}); expected == "[Stopped before" {
				cancel()
			}
		})
		result := <-results
		cancel()
		assert.Contains(t, result.Text, expected)
		assert.Equal(t, "changed", result.Changes[0].Path)
	}
}

func TestCommandExitsWithServer(t *testing.T) {
	if dir := os.Getenv("SERVE_FOLDER"); dir != "" {
		opened, err := Policy{Anywhere: true}.Open(dir)
		require.NoError(t, err)
		fixture{opened, t}.runShell(backgroundCommand + " wait")
		return
	}
	f := newFixture(t, nil)
	server := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = append(os.Environ(), "SERVE_FOLDER="+f.path)
	require.NoError(t, server.Start())
	waitForExit(t, f, func() { require.NoError(t, server.Process.Kill()) })
	assert.ErrorContains(t, server.Wait(), "killed")
}

func BenchmarkCommandAmongTenThousandFiles(b *testing.B) {
	files := map[string]string{}
	for i := range 10_000 {
		files[fmt.Sprintf("d%d/f%d", i/50, i)] = strings.Repeat("x", 4000)
	}
	f := newFixture(b, files)
	f.runShell("find d[0-9]* -type f -exec touch -t 200001010000 {} +")
	for _, cached := range []bool{false, true} {
		b.Run(fmt.Sprint("cached=", cached), func(b *testing.B) {
			for b.Loop() {
				if !cached {
					snapshots.Purge()
				}
				require.Len(b, f.runShell("echo x >> log").Changes, 1)
			}
		})
	}
}
