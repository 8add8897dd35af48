package records

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
	"croft/kv/kvtest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	os.Exit(m.Run())
}

// fixture has a fake clock, so no entry is applied until a query needs it.
type fixture struct {
	*Store
	t      testing.TB
	clock  *clockwork.FakeClock
	access account.Access
}

func newFixture(t testing.TB) *fixture {
	clock := clockwork.NewFakeClock()
	db := kvtest.Open(t)
	store, err := Open(db, t.TempDir(), clock)
	require.NoError(t, err)
	f := &fixture{Store: store, t: t, clock: clock, access: accounttest.Workspace(t, db, "acme/main")}
	t.Cleanup(func() { f.Close() })
	return f
}

func (f *fixture) reopen(limits Limits) {
	f.Close()
	var err error
	f.Store, err = openWithLimits(f.db, f.dir, f.clock, limits)
	require.NoError(f.t, err)
}

func (f *fixture) withWorkspace(path string) *fixture {
	other := *f
	other.access = accounttest.Workspace(f.t, f.db, path)
	return &other
}

func (f *fixture) tryAppend(stream, list, key string) (Appended, error) {
	batch, err := NewBatch(stream, json.RawMessage(list))
	if err != nil {
		return Appended{}, err
	}
	return kv.Write(f.db, func(tx *kv.Tx) (Appended, error) { return f.Append(tx, f.access, batch, key) })
}

func (f *fixture) append(stream, list string) Appended {
	f.t.Helper()
	appended, err := f.tryAppend(stream, list, "")
	require.NoError(f.t, err)
	return appended
}

func (f *fixture) appendWidening(stream, list string) {
	f.t.Helper()
	batch, err := NewBatch(stream, json.RawMessage(list))
	require.NoError(f.t, err)
	batch.Widen = true
	_, err = kv.Write(f.db, func(tx *kv.Tx) (Appended, error) { return f.Append(tx, f.access, batch, "") })
	require.NoError(f.t, err)
}

func (f *fixture) tryQuery(sql, params string) (Result, error) {
	return f.Query(f.t.Context(), f.access, Query{SQL: sql, Params: json.RawMessage(params)})
}

func (f *fixture) queryRows(sql string) string {
	f.t.Helper()
	result, err := f.tryQuery(sql, "")
	require.NoError(f.t, err, sql)
	return string(result.Rows)
}

func (f *fixture) listStreams() []Stream {
	streams, err := kv.Read(f.db, func(tx *kv.Tx) ([]Stream, error) { return f.ListStreams(tx, f.access) })
	require.NoError(f.t, err)
	return streams
}

func (f *fixture) killWorker() {
	if process, err := f.worker.Get(); err == nil {
		process.Stop()
	}
}

func requireAPIError(t testing.TB, err error, code string, parts ...string) {
	t.Helper()
	require.Equal(t, code, apierror.GetCode(err), "%v", err)
	for _, part := range parts {
		require.Contains(t, apierror.ToPublic(err).Message, part)
	}
}

const orders = `[
	{"item": "tea", "qty": 2, "total": 7.5, "date": "2026-03-01", "at": "2026-03-01T09:00:00Z"},
	{"item": "jam", "qty": 1, "total": 4, "date": "2026-03-02", "at": "2026-03-02T09:00:00Z"},
	{"item": "tea", "qty": 4, "total": 15, "date": "2026-03-09", "at": "2026-03-09T09:00:00Z"}]`
