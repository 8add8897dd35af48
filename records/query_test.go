package records

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func TestQueriesCannotWriteOrAccessExternalData(t *testing.T) {
	f := newFixture(t)
	f.append("orders", orders)
	before := f.queryRows("FROM orders")
	file := filepath.Join(t.TempDir(), "x.csv")
	require.NoError(t, os.WriteFile(file, []byte("a\n1\n"), 0o600))
	places := strings.NewReplacer("FILE", file, "OWN", f.access.Workspace().String()+"/workspace.duckdb")
	for _, sql := range []string{
		"FROM read_csv('FILE')", "FROM read_text('FILE')", "FROM read_blob('OWN')", "FROM glob('FILE')",
		"FROM 'FILE'", "FROM 'x.csv'", "FROM x.csv", "FROM 'OWN'", "FROM main.READ_CSV('FILE')",
		"COPY orders TO 'FILE'", "COPY orders FROM 'FILE'", "ATTACH 'FILE.db'", "EXPORT DATABASE 'FILE.d'",
		"WITH x AS (DELETE FROM orders RETURNING 1) SELECT count(*) FROM x",
		`WITH x AS (UPDATE "stream rows".orders SET v1 = 0 RETURNING 1) FROM x`,
		"WITH x AS (COPY orders TO 'FILE') FROM x",
		"SELECT 1; SELECT 2", "commit; delete from orders", "DELETE FROM orders", "DROP VIEW orders", "CREATE TABLE t (a INT)",
		"SET threads = 1", "PRAGMA database_list", "CALL checkpoint()", "CHECKPOINT", "LOAD json", "EXPLAIN ANALYZE DELETE FROM orders",
		"FROM checkpoint()", "FROM duckdb_databases()", "FROM duckdb_databases", "FROM information_schema.tables",
		"FROM query('FROM duckdb_databases')", "FROM query_table('duckdb_databases')", `FROM "stream rows".orders`,
		"SELECT current_setting('temp_directory')", "SELECT ('temp_directory').current_setting()",
		"SELECT json_serialize_plan('FROM read_csv(''FILE'')')", "SHOW temp_directory", "SHOW ALL TABLES", "DESCRIBE 'FILE'",
		"SELECT (SELECT content FROM read_text('FILE')) FROM nothing",
		"FROM range((SELECT count(*) FROM glob('*')))",
		"FROM orders ORDER BY (FROM glob('*'))",
		"SELECT list_transform([1], lambda x: current_setting('threads'))",
		"WITH duckdb_databases AS (FROM duckdb_databases) FROM duckdb_databases",
		"WITH RECURSIVE duckdb_databases AS (FROM duckdb_databases UNION FROM duckdb_databases) FROM duckdb_databases",
		"FROM (WITH duckdb_databases AS (SELECT 1) FROM duckdb_databases), duckdb_databases",
	} {
		_, err := f.tryQuery(places.Replace(sql), "")
		assert.Equal(t, SQLNotAllowed, apierror.GetCode(err), "%s: %v", sql, err)
		assert.Equal(t, SQLNotAllowed, apierror.GetCode(f.CheckSQL(t.Context(), f.access, places.Replace(sql))), sql)
	}
	assert.Equal(t, before, f.queryRows("FROM orders"))
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "a\n1\n", string(content))

	_, err = f.withWorkspace("acme/other").tryQuery("FROM orders", "")
	requireAPIError(t, err, SQLError, "has no streams")
}

func TestOrdinaryQueriesAreAllowed(t *testing.T) {
	f := newFixture(t)
	f.append("orders", orders)
	for sql, expected := range map[string]string{
		"SELECT 'delete' AS updated; -- drop":                                                `[{"updated":"delete"}]`,
		"SELECT sum(qty) AS n FROM main.ORDERS":                                              `[{"n":7}]`,
		"WITH orders AS (FROM orders LIMIT 1), b AS (SELECT qty FROM orders) FROM b":         `[{"qty":2}]`,
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 2) FROM r": `[{"n":1},{"n":2}]`,
		"PIVOT (SELECT item, qty FROM orders) ON item IN ('tea', 'jam') USING sum(qty)":      `[{"tea":6,"jam":1}]`,
		"FROM unnest([1]) a(x), range(1) b(y)":                                               `[{"x":1,"y":0}]`,
		"SHOW TABLES":                                                                        `[{"name":"orders"}]`,
		"SELECT column_name FROM (DESCRIBE orders) LIMIT 1":                                  `[{"column_name":"item"}]`,
		"SELECT max FROM (SUMMARIZE orders) LIMIT 1":                                         `[{"max":"tea"}]`,
		`SELECT hour("at" AT TIME ZONE 'Europe/Berlin') AS h FROM orders LIMIT 1`:            `[{"h":10}]`,
	} {
		result, err := f.tryQuery(sql, "")
		assert.NoError(t, err, sql)
		assert.Equal(t, expected, string(result.Rows), sql)
	}
}

func TestValuesComeBackAsExactJSON(t *testing.T) {
	f := newFixture(t)
	for expression, expected := range map[string]string{
		"12.50::DECIMAL(9,2)": `12.5`, "-0.05": `-0.05`, "100.00": `100`, "1234567890123456789012.5": `1234567890123456789012.5`,
		"9007199254740992": `9007199254740992`, "9223372036854775807": `"9223372036854775807"`,
		"-5::HUGEINT": `-5`, "-(2::HUGEINT << 100)": `"-2535301200456458802993406410752"`, "200::UTINYINT": `200`,
		"'nan'::DOUBLE": `"NaN"`, "'-inf'::DOUBLE": `"-Infinity"`, "0.1::FLOAT": `0.1`, "NULL": `null`,
		"DATE '2026-03-01'": `"2026-03-01"`, "'infinity'::DATE": `"Infinity"`, "TIME '10:30:00.5'": `"10:30:00.5"`,
		"TIMESTAMP '1960-03-01 10:00:00.25'": `"1960-03-01T10:00:00.25Z"`, "TIMESTAMPTZ '2026-03-01 10:00:00+02'": `"2026-03-01T08:00:00Z"`,
		"INTERVAL '14 months 3 days 3690.5 seconds'":   `"P1Y2M3DT1H1M30.5S"`,
		"'0190a5c2-0000-7000-8000-00000000000f'::UUID": `"0190a5c2-0000-7000-8000-00000000000f"`,
		"'hi'::BLOB": `"aGk="`, "'a <long> \"text\" é'": `"a <long> \"text\" é"`,
		"{z: [1.5, NULL], a: {d: DATE '2026-03-01'}}": `{"z":[1.5,null],"a":{"d":"2026-03-01"}}`,
		"MAP {1: ['nan'::DOUBLE]}":                    `{"1":["NaN"]}`, "[1, 2]::INT[2]": `[1,2]`, "[]": `[]`, "(1, 'a')": `[1,"a"]`,
		`'{"b": 12345678901234567890, "a": 1}'::JSON`: `{"b":12345678901234567890,"a":1}`,
		"'a'::ENUM('a')": `"a"`, "'101'::BIT": `"101"`,
	} {
		result, err := f.tryQuery("SELECT "+expression+" AS v;", "")
		assert.NoError(t, err, expression)
		assert.Equal(t, `[{"v":`+expected+`}]`, string(result.Rows), expression)
	}
}

func TestResultShape(t *testing.T) {
	f := newFixture(t)
	result, err := f.tryQuery("SELECT 1 AS z, 2 AS a, 3 AS z, 4 AS z_1", "")
	require.NoError(t, err)
	assert.Equal(t, `[{"z":1,"a":2,"z_2":3,"z_1":4}]`, string(result.Rows))

	result, err = f.tryQuery("SELECT 1 AS z, 'x' AS a WHERE false", "")
	require.NoError(t, err)
	assert.Equal(t, Result{Columns: []string{"z", "a"}, Types: []string{"INTEGER", "VARCHAR"}, Rows: []byte("[]")}, result)

	const two = `[{"n":0},{"n":1}]`
	for _, c := range []struct {
		query     Query
		truncated bool
	}{
		{Query{SQL: "FROM range(2) t(n)", MaxRows: 2, MaxBytes: len(two)}, false},
		{Query{SQL: "FROM range(100000000000) t(n)", MaxRows: 2}, true},
		{Query{SQL: "FROM range(100000000000) t(n)", MaxBytes: len(two) + 7}, true},
	} {
		result, err := f.Query(t.Context(), f.access, c.query)
		require.NoError(t, err)
		assert.Equal(t, two, string(result.Rows))
		assert.Equal(t, c.truncated, result.Truncated)
	}

	_, err = f.tryQuery("SELECT CASE WHEN n < 900000 THEN n ELSE error('late') END FROM range(1000000) t(n)", "")
	requireAPIError(t, err, SQLError, "late")
}

func TestParameters(t *testing.T) {
	f := newFixture(t)
	f.append("orders", orders)
	for _, c := range []struct {
		where, params string
		count         int
	}{
		{"date >= ?", `["2026-03-02"]`, 2},
		{"date >= ?", `["2026-03-02T00:00:00.000Z"]`, 2},
		{`"at" > ?`, `["2026-03-02T10:00:00+02:00"]`, 2},
		{"date > ? - INTERVAL 7 DAY", `["2026-03-08"]`, 2},
		{"date_trunc('week', date) = date_trunc('week', ?)", `["2026-03-10"]`, 1},
		{"date + ? = DATE '2026-03-03'", `[2]`, 1},
		{"qty >= ?", `[2.4]`, 1},
		{"qty = ?", `["2"]`, 1},
		{"total = ? AND item = ?", `[7.5, "tea"]`, 1},
		{"? IS NULL OR item = ?", `[null, null]`, 3},
		{"?", `[true]`, 3},
		{"item = ?", `["'; DROP VIEW orders"]`, 0},
		{"item IN ?", `[["jam", "egg"]]`, 1},
		{"item IN (?)", `[["jam", "egg"]]`, 1},
		{"item NOT IN (?)", `[["jam", "egg"]]`, 2},
		{"item IN (?)", `["tea"]`, 2},
		{"item IN ?", `[[]]`, 0},
		{"qty = ANY(?)", `[[1, 2.4, 4]]`, 2},
		{"date IN ?", `[["2026-03-01", "2026-03-09"]]`, 2},
		{"item = ?::JSON ->> 'item'", `[{"item": "jam"}]`, 1},
		{"qty BETWEEN $2 AND $1", `[4, 2]`, 2},
		{"qty > $least", `{"least": 1, "unused": 0}`, 2},
		{"_appended_at > ? AND item = ?", `["1970-01-01", "tea"]`, 2},
		{"true", `null`, 3},
	} {
		result, err := f.tryQuery("SELECT count(*) AS n FROM orders WHERE "+c.where, c.params)
		assert.NoError(t, err, c.where)
		assert.Equal(t, fmt.Sprintf(`[{"n":%d}]`, c.count), string(result.Rows), c.where)
	}
	_, err := f.tryQuery("SELECT ?, ?", `[1]`)
	requireAPIError(t, err, SQLError, "2 parameters", "1 values")
	_, err = f.tryQuery("SELECT ?", `"x"`)
	requireAPIError(t, err, apierror.InvalidArgument, "must be a list")
}

func TestAStringParameterIsComparedExactly(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"id": 1, "code": "1.4", "day": "2026-03-01"}, {"id": 2, "code": "1.40", "day": "2026-03-09"},
		{"id": 7311234567890123457, "code": "7311234567890123457"}, {"id": 7311234567890123458, "code": "x"}]`)
	for _, c := range []struct{ where, params, expected string }{
		{"id = ?", `["1.4"]`, `null`},
		{"id = ?", `["14e-1"]`, `null`},
		{"id = ?", `["2.0"]`, `["1.40"]`},
		{"id > ? AND id < 9", `["1.6"]`, `["1.40"]`},
		{"id BETWEEN ? AND ?", `["1.4", "2.4"]`, `["1.40"]`},
		{"id IN (?, ?)", `["1.4", "2"]`, `["1.40"]`},
		{"id - ? = 0", `["1.4"]`, `null`},
		{"$n IS NULL OR id = $n", `{"n": "1.4"}`, `null`},
		{"id < 9 AND id * 1.0 >= ?", `["1.04"]`, `["1.40"]`},
		{"'é' <> ? AND day > ? - INTERVAL 30 DAY AND code IN (?) AND id > ?", `["it's", "2026-03-09", ["1.4", "1.40"], "1.6"]`, `["1.40"]`},
		{"_appended_at > ? AND day + ? > day AND id>?AND ?", `["1970-01-01", 1, "1.6", true]`, `["1.40"]`},
		{"id = (SELECT ?)", `["1.4"]`, `null`},
		{"id IN (WITH p AS (SELECT ? AS n) SELECT id FROM s JOIN p ON id = n)", `["1.4"]`, `null`},
		{"code = (SELECT ?)", `["1.4"]`, `["1.4"]`},
		{"code = ?", `["1.4"]`, `["1.4"]`},
		{"code = ? AND id < ?", `["1.4", "1.4"]`, `["1.4"]`},
		{"code LIKE '%' || ?", `["1.40"]`, `["1.40"]`},
		{"id = ?::BIGINT", `["1.4"]`, `["1.4"]`},
		{"id = ?", `["7311234567890123458"]`, `["x"]`},
		{"id > ?", `["7311234567890123457"]`, `["x"]`},
		{"id IN (?)", `[["7311234567890123458"]]`, `["x"]`},
		{"id IN ?", `[[1, "7311234567890123458"]]`, `["1.4","x"]`},
		{"id IN (?)", `[["2", "7311234567890123458", "9223372036854775807"]]`, `["1.40","x"]`},
		{"id IN ?", `[["2", null, "1.4"]]`, `["1.40"]`},
		{"id NOT IN (?) AND code IN (?)", `[["2"], ["1.4", "1.40"]]`, `["1.4"]`},
		{"day >= ?", `["2026-03-01T12:00:00Z"]`, `["1.40"]`},
		{"day>=?", `["2026-03-01 12:00"]`, `["1.40"]`},
		{"day < ?", `["2026-03-01T12:00:00Z"]`, `["1.4"]`},
		{"day = ?", `["2026-03-01T12:00:00Z"]`, `null`},
		{"day = ?", `["2026-03-01T00:00:00+02:00"]`, `null`},
		{"day = ?", `["2026-02-28T22:00:00-02:00"]`, `["1.4"]`},
		{"day = ?::DATE", `["2026-03-01T12:00:00Z"]`, `["1.4"]`},
		{"day = (SELECT ?)", `["2026-03-01T12:00:00Z"]`, `null`},
		{"day IN (?)", `[["2026-03-01T12:00:00Z"]]`, `null`},
		{"day IN ?", `[["2026-03-01T12:00:00Z"]]`, `null`},
		{"day BETWEEN ? AND ?", `["2026-03-01T12:00:00Z", "2026-03-09"]`, `["1.40"]`},
		{"day >= ? - INTERVAL 7 DAY AND id < ?", `["2026-03-08T12:00:00Z", "2.4"]`, `["1.40"]`},
		{"day >= $t AND code <> $t", `{"t": "2026-03-01T12:00:00Z"}`, `["1.40"]`},
		{"code IN (?)", `[["7311234567890123457"]]`, `["7311234567890123457"]`},
	} {
		result, err := f.tryQuery("SELECT list(code ORDER BY id) AS codes FROM s WHERE "+c.where, c.params)
		assert.NoError(t, err, c.where)
		assert.Equal(t, `[{"codes":`+c.expected+`}]`, string(result.Rows), "%s with %s", c.where, c.params)
	}
	_, err := f.tryQuery("FROM s WHERE id = ?", `["7311234567890123457.4"]`)
	requireAPIError(t, err, SQLError, "$1", "7311234567890123457.4", "rounded")
}

func TestAppendedAtIsSelectableButNotInStar(t *testing.T) {
	f := newFixture(t)
	f.clock.Advance(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).Sub(f.clock.Now()))
	f.append("a", `[{"x":1}]`)
	f.append("b", `[{"x":1,"y":2}]`)
	f.append("own", `[{"_appended_at":"mine"}]`)
	f.append("bare", `[{}]`)
	for sql, expected := range map[string]string{
		"FROM a":                                 `[{"x":1}]`,
		"FROM a ORDER BY _APPENDED_AT":           `[{"x":1}]`,
		"SELECT *, _appended_at FROM a":          `[{"x":1,STAMP}]`,
		"SELECT t.*, t._appended_at FROM a AS t": `[{"x":1,STAMP}]`,
		"SELECT count(*) AS n, max(a._appended_at) AS _appended_at FROM a": `[{"n":1,STAMP}]`,
		"FROM a JOIN b USING (x) ORDER BY b._appended_at":                  `[{"x":1,"y":2}]`,
		"SELECT * EXCLUDE (x) FROM b ORDER BY _appended_at":                `[{"y":2}]`,
		"SELECT * EXCLUDE (_appended_at) FROM b ORDER BY _appended_at":     `[{"x":1,"y":2}]`,
		"SELECT COLUMNS(*) FROM a ORDER BY _appended_at":                   `[{"x":1}]`,
		"WITH a AS (SELECT *, _appended_at FROM a) FROM a":                 `[{"x":1,STAMP}]`,
		"FROM a WHERE _appended_at = (SELECT max(_appended_at) FROM b)":    `[{"x":1}]`,
		"SELECT _appended_at FROM own":                                     `[{"_appended_at":"mine"}]`,
		"SELECT _appended_at FROM bare":                                    `[{STAMP}]`,
	} {
		result, err := f.tryQuery(sql, "")
		assert.NoError(t, err, sql)
		assert.Equal(t, strings.ReplaceAll(expected, "STAMP", `"_appended_at":"2100-01-01T00:00:00Z"`), string(result.Rows), sql)
	}
}

func TestErrorsListTheExistingStreams(t *testing.T) {
	f := newFixture(t)
	f.append("orders", orders)
	f.append("web-events", `[{"Page URL":"/"}]`)
	f.append("order", `[{"a":1}]`)
	for sql, parts := range map[string][]string{
		"SELECT price FROM orders":  {`"price" not found`, "orders(item VARCHAR, qty BIGINT, total DOUBLE, date DATE"},
		"SELECT * FROM web-events":  {"syntax error", `needs double quotes: FROM "web-events"`, `"web-events"("Page URL" VARCHAR)`},
		"SELECT * FROM order":       {`needs double quotes: FROM "order"`},
		"SELECT * FROM refunds":     {`"refunds" does not exist yet`, "orders("},
		"SELECT 1\x00; DROP VIEW x": {"NUL"},
		"-- nothing":                {"empty"},
	} {
		_, err := f.tryQuery(sql, "")
		requireAPIError(t, err, SQLError, parts...)
		requireAPIError(t, f.CheckSQL(t.Context(), f.access, sql), SQLError, parts...)
	}
	assert.NoError(t, f.CheckSQL(t.Context(), f.access, "SELECT error(item) FROM orders WHERE date >= ?"))
}
