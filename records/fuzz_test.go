package records

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/limits"
)

// An acknowledged row that DuckDB rejects would block its workspace's journal permanently.
func FuzzAcceptedRowsCanBeQueried(f *testing.F) {
	for _, seed := range []string{
		orders, `[{"a":1},{"A":"x"},{"a":1e400}]`, `[{"":null,"\u0000":"\ud83d","rowid":true}]`, `[{"n":9223372036854775808},{"n":-0.0}]`,
		`[{"t":"0000-01-01"},{"t":"9999-12-31T23:59:59.999999-23:59"}]`, `[{}]`,
	} {
		f.Add(seed, true)
	}
	f.Add("item;total;day\ntea;1.234,50;31.01.2027\n\"a\"\"\";;\n", false)
	store, streams := newFixture(f), 0
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		streams++
		stream := fmt.Sprint("s", streams)
		var appended Appended
		var err error
		if isJSON {
			appended, err = store.tryAppend(stream, text, "")
		} else {
			var imported Imported
			imported, err = store.Import(t.Context(), store.access, stream, "csv", strings.NewReader(text), ImportOptions{})
			appended.Appended = imported.Appended
		}
		if err != nil || appended.Appended == 0 {
			require.True(t, err == nil || apierror.GetCode(err) != "", "%v", err)
			return
		}
		result, err := store.Query(t.Context(), store.access, BuildSelectAll(stream))
		require.NoError(t, err)
		var rows []json.RawMessage
		require.NoError(t, json.Unmarshal(result.Rows, &rows))
		require.Len(t, rows, appended.Appended)
	})
}

func FuzzSQLOnlyReads(f *testing.F) {
	for _, seed := range []string{
		"SELECT item, sum(total) FROM orders WHERE qty IN (1, 2) GROUP BY ALL", "WITH x AS (DELETE FROM orders RETURNING 1) SELECT * FROM x",
		"commit; delete from orders", "DESCRIBE orders", "FROM duckdb_databases()", "SELECT {a: [1.5, NULL]}, INTERVAL 1 DAY, o.* FROM orders o, range(2)",
	} {
		f.Add(seed)
	}
	store := newFixture(f)
	store.reopen(Limits{Time: 5 * time.Second, Memory: 512 * limits.MB})
	store.append("orders", orders)
	before := store.queryRows("FROM orders")
	f.Fuzz(func(t *testing.T, sql string) {
		result, err := store.Query(t.Context(), store.access, Query{SQL: sql, MaxRows: 100})
		if err != nil {
			require.NotEmpty(t, apierror.GetCode(err), "%v", err)
		} else {
			require.True(t, json.Valid(result.Rows), "%s", result.Rows)
		}
		require.NotContains(t, fmt.Sprint(string(result.Rows), err), store.dir)
		after, err := store.Query(t.Context(), store.access, BuildSelectAll("orders"))
		require.NoError(t, err)
		require.Equal(t, before, string(after.Rows))
	})
}
