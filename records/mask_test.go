package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/records/internal/duck"
	"croft/records/internal/engine"
)

const (
	approvalRows     = `[{"url": "https://croft.test/answer/crhk_SEC-RET", "payload": "{\"hook\": \"/webhook/crwh_SEC-RET\"}"}]`
	reversedURLQuery = "SELECT reverse(url) AS url FROM approvals"
)

func (f *fixture) withScopes(scopes ...account.Scope) *fixture {
	limited := *f
	limited.access = accounttest.Limited(f.t, f.db, "acme/main", scopes...)
	return &limited
}

func TestTokensAreMaskedBeforeSQLSeesThem(t *testing.T) {
	f := newFixture(t)
	f.append("approvals", approvalRows)
	reader, writer := f.withScopes(account.DataRead), f.withScopes(account.DataRead, account.RunsWrite)
	for _, sql := range []string{
		reversedURLQuery,
		"SELECT reverse(payload ->> 'hook') FROM main.approvals",
		"SELECT reverse(url), _appended_at FROM approvals",
		"SELECT reverse(a::VARCHAR) FROM approvals a",
		"SELECT reverse(max) FROM (SUMMARIZE approvals)",
		"SELECT 'TER-CES' FROM approvals WHERE url LIKE '%RET'",
		"SELECT error(reverse(url)) FROM approvals",
	} {
		run := func(caller *fixture, maskTokens bool) string {
			result, err := f.Query(t.Context(), caller.access, Query{SQL: sql, MaskTokens: maskTokens})
			return fmt.Sprint(string(result.Rows), err)
		}
		assert.Contains(t, run(writer, false), "TER-CES", sql)
		assert.NotContains(t, run(reader, false), "TER-CES", sql)
		assert.NotContains(t, run(writer, true), "TER-CES", sql)
	}
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		_, err := f.importContent(format, format, reader.export(Query{SQL: reversedURLQuery}, format))
		require.NoError(t, err)
		assert.Equal(t, `[{"url":"https://croft.test/answer/crhk_xxxx"}]`, f.queryRows("SELECT reverse(url) AS url FROM "+format))
		assert.Contains(t, writer.export(Query{SQL: reversedURLQuery}, format), "TER-CES")
	}
}

func TestTheViewsOfAFormat1FileAreReplacedByMaskingOnes(t *testing.T) {
	f := newFixture(t)
	f.append("approvals", approvalRows)
	f.queryRows("FROM approvals")
	f.Close()
	db, err := duck.Open(f.resolvePath(f.access.Workspace().String(), engine.FileName), nil)
	require.NoError(t, err)
	require.NoError(t, db.WithConn(t.Context(), func(conn *duck.Conn) error {
		return conn.Exec(`DROP TABLE "stream rows"."view version"`,
			`CREATE OR REPLACE VIEW main.approvals AS SELECT v0 AS url, v1 AS payload FROM "stream rows".approvals`,
			`CREATE OR REPLACE VIEW "with time".approvals AS SELECT v0 AS url, v1 AS payload, appended AS _appended_at FROM "stream rows".approvals`)
	}))
	db.Close()
	f.reopen(f.limits)
	for _, sql := range []string{reversedURLQuery, reversedURLQuery + " ORDER BY _appended_at"} {
		assert.True(t, strings.HasPrefix(f.withScopes(account.DataRead).queryRows(sql), `[{"url":"xxxx_khrc`), sql)
		assert.Contains(t, f.queryRows(sql), "TER-CES")
	}
}
