package e2e

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/powercut"
)

// interceptMetaSyncs makes choose decide each sync of croft.db that follows a write to one of bbolt's two meta pages.
func (s *simulatedServer) interceptMetaSyncs(choose func() powercut.Action) {
	var isMetaDirty atomic.Bool
	s.disk.SetPolicy(func(operation powercut.Operation) powercut.Action {
		switch {
		case !strings.HasSuffix(operation.Path, "croft.db"):
		case !operation.IsSync:
			isMetaDirty.Store(operation.Offset < 2*int64(os.Getpagesize()))
		case isMetaDirty.Swap(false):
			return choose()
		}
		return powercut.Perform
	})
}

func TestAFailedMetaSyncHasAnUnknownOutcomeAndIsDiscarded(t *testing.T) {
	s := serveOnSimulatedDisk(t)
	s.Call("data_put", apptest.Args{"name": "balance", "value": 100})
	s.interceptMetaSyncs(func() powercut.Action { return powercut.Fail })
	apiErr := s.RequireError("storage_failed", "data_put", apptest.Args{"name": "balance", "value": 200})
	assert.Contains(t, apiErr.Get("message").Str, "the outcome of the write is unknown")
	_, err := s.tryResource(t.Context(), "/data/balance")
	require.Error(t, err, "the file was used before it was reopened")
	health, err := http.Get(s.url + "/healthz")
	require.NoError(t, err)
	require.NoError(t, health.Body.Close())
	assert.Equal(t, http.StatusServiceUnavailable, health.StatusCode)

	s.disk.SetPolicy(nil)
	apptest.WaitUntil(t, "the file to be reopened", func() bool { _, err := s.tryResource(t.Context(), "/data/balance"); return err == nil })
	assert.EqualValues(t, 100, s.Read("/data/balance").Get("value").Int())
	s.Call("data_put", apptest.Args{"name": "later", "value": 1})
	require.NoError(t, s.cutPower(0))
	assert.EqualValues(t, 100, s.Read("/data/balance").Get("value").Int())
	assert.EqualValues(t, 1, s.Read("/data/later").Get("value").Int())
}

// One meta page sync fails at each commit of a run in turn.
func TestAFailedMetaSyncNeitherLosesNorRepeatsAnEffect(t *testing.T) {
	s, api := serveOnSimulatedDisk(t), newRemoteAPI(t)
	api.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	s.adminConnect("http", "shop", apptest.Args{"base_url": api.url})
	s.Write("order", `connections: ["shop"], on_failure: "ignore"`, `await ctx.data.increment("count"); await ctx.shop.post("/charge"); await ctx.data.increment("count");`)
	s.Call("data_put", apptest.Args{"name": "count", "value": 0})
	var expectedCount int64
	for failingCommit := range int64(5) {
		var commitCount atomic.Int64
		s.interceptMetaSyncs(func() powercut.Action {
			if commitCount.Add(1) == failingCommit+1 {
				return powercut.Fail
			}
			return powercut.Perform
		})
		// The client retries until it gets an answer, with no idempotency key.
		var started gjson.Result
		apptest.WaitUntil(t, "the run to start", func() (isStarted bool) {
			var err error
			started, err = s.tryTool(t.Context(), "workflow_run", apptest.Args{"workflow": "order", "wait_seconds": 0})
			return err == nil
		})
		var status string
		apptest.WaitUntil(t, "the run to end or be in doubt", func() bool {
			status = s.Read("/runs/" + started.Get("run_id").Str).Get("status").Str
			return status == "completed" || status == "in_doubt"
		})
		expectedCount += map[string]int64{"completed": 2, "in_doubt": 1}[status]
		assert.Len(t, s.ListRuns("order"), int(failingCommit+1))
		assert.EqualValues(t, failingCommit+1, strings.Count(api.requestLog.String(), "POST /charge"))
		assert.Equal(t, expectedCount, s.Read("/data/count").Get("value").Int())
	}
}

func TestAReaderDoesNotSeeACommitBeforeItIsDurable(t *testing.T) {
	s := serveOnSimulatedDisk(t)
	s.Call("data_put", apptest.Args{"name": "balance", "value": 100})
	syncStarted, syncReleased, written := make(chan struct{}), make(chan struct{}), make(chan error)
	s.interceptMetaSyncs(func() powercut.Action {
		s.disk.SetPolicy(nil)
		close(syncStarted)
		<-syncReleased
		return powercut.Perform
	})
	go func() {
		_, err := s.tryTool(t.Context(), "data_put", apptest.Args{"name": "balance", "value": 200})
		written <- err
	}()
	<-syncStarted
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	duringSync, _ := s.tryResource(ctx, "/data/balance") // it may wait for the sync, or return the earlier value
	close(syncReleased)
	assert.NotEqualValues(t, 200, gjson.Get(duringSync, "value").Int())
	require.NoError(t, <-written)
	assert.EqualValues(t, 200, s.Read("/data/balance").Get("value").Int())
}

func TestAFlippedByteFailsOnlyItsRowAndBackups(t *testing.T) {
	s := startServer(t).login()
	s.Call("data_put", apptest.Args{"name": "account", "value": apptest.Args{"balance": 100}})
	s.Call("data_put", apptest.Args{"name": "other", "value": 1})
	s.stop()
	path := filepath.Join(s.dir, "croft.db")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(`"balance":100`), []byte(`"balance":900`)), 0o600))
	s.start()

	_, err = s.tryResource(t.Context(), "/data/account")
	require.ErrorContains(t, err, "checksum mismatch in a row of table document_values")
	s.Write("flow", "", `return ctx.data.increment("other");`)
	assert.EqualValues(t, 2, s.WaitForStatus(s.Run("flow", nil), "completed").Get("output").Int())
	archive := filepath.Join(t.TempDir(), "backup.tar.zst")
	_, stderr, err := s.tryCommand("", "backup", archive)
	require.Error(t, err)
	assert.Contains(t, stderr, "checksum mismatch")
	assert.NoFileExists(t, archive)

	s.Call("data_put", apptest.Args{"name": "account", "value": apptest.Args{"balance": 100}})
	s.runCommand("", "backup", archive)
}
