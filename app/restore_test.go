package app_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/app/apptest"
	"croft/internal/backup"
	"croft/internal/mail/mailtest"
	"croft/records"
	"croft/runtime/store"
)

// restore puts a backup in the place of the server's data, some time after it was taken.
func restore(t *testing.T, s *apptest.Server, archive io.Reader, after time.Duration) {
	s.Stop()
	s.Clock.Advance(after)
	require.NoError(t, os.RemoveAll(s.DataDir))
	_, err := app.Restore(archive, s.DataDir, s.Clock)
	require.NoError(t, err)
	s.Open()
	s.Clock.Advance(time.Second)
}

func takeBackup(t *testing.T, s *apptest.Server) *bytes.Buffer {
	var archive bytes.Buffer
	require.NoError(t, s.Backup(t.Context(), &archive, true))
	return &archive
}

func TestARestoredServerActsOnNothingOldUntilItsRelease(t *testing.T) {
	smtp := mailtest.Start(t)
	s := apptest.New(t, func(c *app.Config) { c.SMTP = smtp.URL })
	s.Write("nap", "", `try { await ctx.sleep("10m"); } finally { await ctx.data.increment("woke"); }`)
	s.Write("ask", "", `return await ctx.hook("h");`)
	s.Write("hourly", `triggers: [{schedule: "0 * * * *"}]`, `return 1;`)
	s.Write("broken", "", `throw new Error("no");`)
	webhook := s.Write("hooked", `triggers: [{webhook: true}]`, `return 2;`).Get("triggers.0.url").Str
	napping, unwanted, asking := s.Run("nap", nil), s.Run("nap", nil), s.Run("ask", nil)
	s.WaitForStatus(napping, "sleeping")
	s.WaitForStatus(unwanted, "sleeping")
	s.WaitForStatus(asking, "waiting")
	restore(t, s, takeBackup(t, s), 90*time.Minute)

	status, reply := apptest.Post(t, webhook+"?wait=true", "{}")
	require.Equal(t, http.StatusAccepted, status)
	hooked := reply.Get("run_id").Str
	assert.True(t, s.Call("hook_resume", apptest.Args{"run_id": asking, "hook": "h", "value": "yes"}).Get("held_after_restore").Bool())
	require.NoError(t, s.Engine.Cancel(s.Access, unwanted))
	s.WaitForStatus(unwanted, "cancelled")
	s.Clock.Advance(time.Hour)
	s.WaitForStatus(s.Run("broken", nil), "failed") // a person's own run goes at once
	s.Restart(time.Second)
	s.WaitForStatus(s.Run("hooked", nil), "completed")
	for id, want := range map[string]string{napping: "sleeping", asking: "waiting", hooked: "queued"} {
		assert.JSONEq(t, `["`+want+`",true]`, s.Read("/runs/"+id).Get("[status,held_after_restore]").Raw)
	}
	assert.Empty(t, s.ListRuns("hourly"))
	assert.Empty(t, smtp.Messages())

	released, err := store.ReleaseRestoreHold(s.DB)
	require.NoError(t, err)
	assert.True(t, released)
	apptest.WaitUntil(t, "the tick and the notice", func() bool {
		s.Clock.Advance(time.Second)
		return len(s.ListRuns("hourly")) > 0 && len(smtp.Messages()) > 0
	})
	s.WaitForStatus(napping, "completed")
	s.WaitForStatus(hooked, "completed")
	assert.Equal(t, "yes", s.WaitForStatus(asking, "completed").Get("output").Str)
	assert.EqualValues(t, 1, s.Read("/data/woke").Get("value").Int(), "the cancelled run's code must not run")
	require.Len(t, s.ListRuns("hourly"), 1)
	assert.Equal(t, "2027-01-04T09:00:00Z", s.Read("/runs/"+s.ListRuns("hourly")[0].Get("run_id").Str).Get("trigger.scheduled_at").Str)
	assert.Contains(t, s.Read("/workflows/hourly").Raw, "restored from a backup")
	assert.Len(t, smtp.Messages(), 1)
}

func TestRowsThatAreAppliedDuringABackupAreInIt(t *testing.T) {
	s := apptest.New(t)
	add := func() {
		_, err := s.Records.Import(t.Context(), s.Access, "rows", "jsonl", strings.NewReader(`{"n": 1}`), records.ImportOptions{})
		require.NoError(t, err)
	}
	count := func() int64 {
		return s.Call("records_query", apptest.Args{"sql": "SELECT count(*) AS n FROM rows"}).Get("rows.0.n").Int()
	}
	add()
	require.EqualValues(t, 1, count())
	var saved bytes.Buffer
	archive, err := backup.NewWriter(&saved, s.DataDir, backup.Manifest{})
	require.NoError(t, err)
	require.NoError(t, s.Records.Snapshot(t.Context(), archive.AddFile, func() error { // the DuckDB file has been copied by now
		for want := range int64(3) {
			add()
			require.Equal(t, want+2, count())
			s.Clock.Advance(time.Second) // which would trim the journal
		}
		return s.DB.Snapshot(func(size int64, content io.WriterTo) error { return archive.Add("croft.db", size, content) })
	}))
	require.NoError(t, archive.Finish())
	restore(t, s, &saved, 0)
	assert.EqualValues(t, 4, count())
}

func TestADamagedArchiveRestoresNothing(t *testing.T) {
	s := apptest.New(t)
	s.Call("records_append", apptest.Args{"stream": "rows", "rows": []apptest.Args{{"n": 1}}})
	whole := takeBackup(t, s).Bytes()
	crafted := func(name string) []byte {
		var archive bytes.Buffer
		w, err := backup.NewWriter(&archive, "", backup.Manifest{})
		require.NoError(t, err)
		require.NoError(t, w.AddBytes(name, []byte("x")))
		require.NoError(t, w.Finish())
		return archive.Bytes()
	}
	archives := [][]byte{nil, []byte("hello"), whole[:len(whole)-1], crafted("../outside"), crafted("no-database")}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		flipped := bytes.Clone(whole)
		flipped[random.IntN(len(whole))] ^= 0xff
		archives = append(archives, flipped, whole[:random.IntN(len(whole))])
	}
	parent := t.TempDir()
	for i, archive := range archives {
		_, err := app.Restore(bytes.NewReader(archive), parent+"/data", s.Clock)
		require.ErrorIs(t, err, backup.ErrDamaged, i)
		left, _ := os.ReadDir(parent + "/data")
		require.Empty(t, left, i)
	}
	assert.NoFileExists(t, parent+"/outside")
}

func TestAHoldCoversOpenRunsOnAMachineWhoseClockIsBehind(t *testing.T) {
	s := apptest.New(t)
	s.Write("ask", "", `return await ctx.hook("h");`)
	asking := s.Run("ask", nil)
	s.WaitForStatus(asking, "waiting")
	restore(t, s, takeBackup(t, s), -time.Hour)
	run := s.Call("hook_resume", apptest.Args{"run_id": asking, "hook": "h", "value": "yes"})
	assert.JSONEq(t, `["waiting",true]`, run.Get("[status,held_after_restore]").Raw)
}

// gate is a backup's reader that takes nothing until it is opened.
type gate struct{ reached, opened chan struct{} }

func (g gate) Write(data []byte) (int, error) {
	select {
	case g.reached <- struct{}{}:
		<-g.opened
	case <-g.opened:
	}
	return len(data), nil
}

func TestADeletedWorkspacesRunsStopDuringABackup(t *testing.T) {
	s := apptest.New(t)
	s.Write("nap", "", `await ctx.sleep(500);`)
	s.WaitForStatus(s.Run("nap", nil), "sleeping") // too briefly to leave memory
	reader, ended := gate{make(chan struct{}), make(chan struct{})}, make(chan error, 2)
	go func() { ended <- s.Backup(t.Context(), reader, false) }()
	<-reader.reached
	open := sync.OnceFunc(func() { close(reader.opened) })
	defer open()
	inMemory := func() int {
		engineStats, err := s.Engine.GetStats()
		require.NoError(t, err)
		return engineStats.InMemory
	}
	require.Equal(t, 1, inMemory())
	go func() { ended <- s.Accounts.DeleteOrg(s.Access) }()
	apptest.WaitUntil(t, "the run to be stopped", func() bool { return inMemory() == 0 })
	open()
	require.NoError(t, errors.Join(<-ended, <-ended))
}
