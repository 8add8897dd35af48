package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent/model/modeltest"
	"croft/app/apptest"
)

func TestChatRunsOneTurnForAScript(t *testing.T) {
	t.Parallel()
	s, dir := startServer(t).login(), t.TempDir()
	chat := []string{"chat", "--scope", apptest.Scope, "--folder", dir}
	_, stderr, err := s.tryCommand("", append(chat, "hello")...)
	require.Error(t, err)
	assert.Contains(t, stderr, "no AI model connection")

	model := modeltest.New(t, modeltest.ReplyInOrder(modeltest.CallTool("write_file", modeltest.Args{"path": "a.txt", "content": "hi"}), modeltest.Reply{Text: "It is written."}))
	settings, _ := json.Marshal(model.Settings("anthropic"))
	s.runCommand(string(settings), "admin", "connect", "--scope", apptest.Scope, "--provider", "ai")
	s.runCommand("", append(chat, "write", "it")...)
	assert.Equal(t, "write it", model.Requests()[0].Prompt)
	assert.NoFileExists(t, filepath.Join(dir, "a.txt"), "nobody allowed it")
	assert.Equal(t, "It is written.\n", s.runCommand("write it", append(chat, "--mode", "allow-all", "-")...))
	assert.FileExists(t, filepath.Join(dir, "a.txt"))

	s.stop()
	_, stderr, err = s.tryCommand("", append(chat, "hello")...)
	require.Error(t, err)
	assert.Contains(t, stderr, "no server is running")
}

func TestOpenStartsTheServerAndSignsTheOperatorIn(t *testing.T) {
	t.Parallel()
	s, bin := startServer(t).login(), t.TempDir()
	s.stop()
	for _, opener := range []string{"xdg-open", "open"} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, opener), []byte("#!/bin/sh\necho \"opened $1\"\n"), 0o700))
	}
	open := func(link string) (stdout, stderr string, err error) {
		command, out, log := s.newCommand("open", link), &outputBuffer{}, &outputBuffer{}
		command.Env = append(command.Env, "PATH="+bin, "CROFT_LISTEN="+strings.TrimPrefix(s.url, "http://"))
		command.Stdout, command.Stderr = out, log
		err = command.Run()
		return strings.TrimSpace(out.String()), log.String(), err
	}
	link, stderr, err := open("acme/main/runs")
	require.NoError(t, err, stderr)
	pid, err := strconv.Atoi(regexp.MustCompile(`process (\d+)`).FindStringSubmatch(stderr)[1])
	require.NoError(t, err)
	defer func() {
		require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		apptest.WaitUntil(t, "the server to stop", func() bool { _, _, err := s.tryCommand("", "read", "croft://workspaces"); return err != nil })
		s.runCommand("", "admin", "login", "--email", apptest.Owner) // which waits for the directory's lock
	}()
	assert.Contains(t, stderr, "opened file://"+filepath.Join(s.dir, "open.html"))
	page, err := os.ReadFile(filepath.Join(s.dir, "open.html"))
	require.NoError(t, err)
	assert.Contains(t, string(page), link)

	jar, _ := cookiejar.New(nil)
	browser := http.Client{Jar: jar}
	getFinalPath := func(response *http.Response, err error) string {
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Request.URL.Path
	}
	assert.Equal(t, "/acme/main/runs", getFinalPath(browser.PostForm(link, nil))) //nolint:bodyclose // getFinalPath closes it

	link, stderr, err = open(s.url + "/acme/main/connections")
	require.NoError(t, err, stderr)
	assert.NotContains(t, stderr, "Started")
	assert.Equal(t, "/acme/main/connections", getFinalPath(browser.Get(link)), "one who is signed in goes straight on") //nolint:bodyclose // getFinalPath closes it

	_, stderr, err = open("https://elsewhere.example/acme")
	require.Error(t, err)
	assert.Contains(t, stderr, "is not a page of this server")
}
