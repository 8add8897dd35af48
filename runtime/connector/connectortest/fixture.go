// Package connectortest sets up a real connector service for tests, and runs single attempts as the engine would.
package connectortest

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"croft/assets/file"
	"croft/internal/compactjson"
	"croft/internal/secret"
	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/runtime/connector"
	"croft/runtime/effect"
)

// Fixture is a service with its own data directory and the workspace acme/main.
type Fixture struct {
	*connector.Service
	Options connector.Options
	Clock   *clockwork.FakeClock
	// Env is the server's environment.
	Env map[string]string
	// Operator is the operator's access, and Workflow a run's.
	Operator, Workflow account.Access

	t   testing.TB
	dir string
}

// New returns a fixture that is closed when the test ends.
func New(t testing.TB) *Fixture {
	t.Helper()
	fixture := &Fixture{t: t, dir: t.TempDir(), Env: map[string]string{}, Clock: clockwork.NewFakeClockAt(time.Now())}
	db, err := kv.Open(filepath.Join(fixture.dir, "croft.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	key, err := secret.Load(fixture.dir)
	require.NoError(t, err)
	fixture.Options = connector.Options{
		DB: db, Clock: fixture.Clock, Key: key, Files: file.NewStore(db, filepath.Join(fixture.dir, "files"), fixture.Clock),
		BaseURL: "https://croft.example.com", Getenv: func(name string) string { return fixture.Env[name] },
	}
	fixture.Restart()
	fixture.SwitchWorkspace("acme/main")
	return fixture
}

// Restart replaces the service with a new one built from Options.
func (f *Fixture) Restart() { f.Service = connector.New(f.Options) }

// SwitchWorkspace selects another workspace, and creates it if needed.
func (f *Fixture) SwitchWorkspace(path string) {
	var err error
	f.Operator = accounttest.Workspace(f.t, f.Options.DB, path)
	f.Workflow, err = kv.Read(f.Options.DB, func(tx *kv.Tx) (account.Access, error) { return account.ForWorkflow(tx, f.Operator.Workspace()) })
	require.NoError(f.t, err)
}

// AddConnection creates or replaces a connection as the operator, with the provider's name as its alias.
func (f *Fixture) AddConnection(provider string, settings map[string]any) {
	f.t.Helper()
	text, err := json.Marshal(settings)
	require.NoError(f.t, err)
	_, err = f.Connect(f.t.Context(), f.Operator, connector.CreateRequest{Provider: provider, Settings: text, Replace: true})
	require.NoError(f.t, err)
}

// NewRequest returns the request for a call such as "http.get". args is comma-separated JSON.
func (f *Fixture) NewRequest(call, args string) effect.Request {
	f.t.Helper()
	alias, method, _ := strings.Cut(call, ".")
	request := effect.Request{Access: f.Workflow, Workflow: "orders", Target: alias, Method: method, Connections: []string{alias}}
	require.NoError(f.t, json.Unmarshal([]byte("["+args+"]"), &request.Args))
	return request
}

// Step is one call, whose attempts share a key and a note.
type Step struct {
	fixture *Fixture
	request effect.Request
	attempt effect.Attempt
}

// NewStep returns a step with no attempts.
func (f *Fixture) NewStep(call, args string) *Step {
	step := &Step{fixture: f, request: f.NewRequest(call, args), attempt: effect.Attempt{Key: rand.Text(), FirstSent: f.Clock.Now()}}
	step.attempt.SaveNote = func(note string) error {
		step.attempt.Note = note
		return nil
	}
	return step
}

// Call runs the first attempt of a new step.
func (f *Fixture) Call(call, args string) (string, error) { return f.NewStep(call, args).Perform() }

// MustCall is Call, but fails the test on an error.
func (f *Fixture) MustCall(call, args string) string {
	f.t.Helper()
	result, err := f.Call(call, args)
	require.NoError(f.t, err)
	return result
}

// MustPlan plans the step, and fails the test on an error.
func (s *Step) MustPlan() effect.Effect {
	planned, err := s.fixture.Plan(s.request)
	require.NoError(s.fixture.t, err)
	return planned
}

// Perform plans the step and makes one attempt. The result is JSON.
func (s *Step) Perform() (string, error) {
	planned, err := s.fixture.Plan(s.request)
	switch {
	case err != nil:
		return "", err
	case planned.Store != nil:
		return encodeResult(kv.Write(s.fixture.Options.DB, planned.Store))
	}
	return encodeResult(planned.Perform(s.fixture.t.Context(), s.attempt))
}

// Resolve determines the outcome of an earlier attempt.
func (s *Step) Resolve() (string, error) {
	return encodeResult(s.MustPlan().Resolve(s.fixture.t.Context(), s.attempt))
}

func encodeResult(result any, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := compactjson.Marshal(result)
	return string(text), err
}

// PutFile stores a file and returns its handle as JSON.
func (f *Fixture) PutFile(name, content string) string {
	handle, err := encodeResult(f.Options.Files.Put(f.Workflow, name, "", strings.NewReader(content)))
	require.NoError(f.t, err)
	return handle
}

// ReadFile returns the content of a file handle, given as JSON.
func (f *Fixture) ReadFile(handleJSON string) string {
	f.t.Helper()
	var handle file.Handle
	require.NoError(f.t, json.Unmarshal([]byte(handleJSON), &handle))
	file, err := f.Options.Files.Open(f.Workflow, handle)
	require.NoError(f.t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	require.NoError(f.t, err)
	return string(content)
}

// RequireNotStored fails if any file in the data directory contains text unencrypted.
func (f *Fixture) RequireNotStored(text string) {
	f.t.Helper()
	require.NoError(f.t, filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		require.False(f.t, strings.Contains(string(content), text), "%s holds %q", path, text)
		return err
	}))
}
