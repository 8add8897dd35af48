package records

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func joinItems(count int, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func TestColumnsWidenWithoutLoss(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct{ appended, sqlType, read string }{
		{`1 2.5`, "DOUBLE", `1 2.5`},
		{`null 7`, "BIGINT", `null 7`},
		{`null null`, "VARCHAR", `null null`},
		{`"00501" 501`, "VARCHAR", `"00501" "501"`},
		{`9007199254740993 1`, "BIGINT", `"9007199254740993" 1`},
		{`9007199254740993 0.5`, "VARCHAR", `"9007199254740993" "0.5"`},
		{`0.5 -9007199254740993`, "VARCHAR", `"0.5" "-9007199254740993"`},
		{`1 12345678901234567890123`, "VARCHAR", `"1" "12345678901234567890123"`},
		{`0.12345678901234567890123 1e999 1e-999`, "VARCHAR", `"0.12345678901234567890123" "1e999" "1e-999"`},
		{`0.30000000000000004 1e21`, "DOUBLE", `0.30000000000000004 1e+21`},
		{`3 1.50 1e-7 2.0 "x"`, "VARCHAR", `"3" "1.50" "1e-7" "2.0" "x"`},
		{`true 1`, "VARCHAR", `"true" "1"`},
		{`"2026-03-01" "2026-03-01T10:00:00+02:00"`, "TIMESTAMPTZ", `"2026-03-01T00:00:00Z" "2026-03-01T08:00:00Z"`},
		{
			`"2026-03-01" "2026-03-01T10:00+02:00" "2026-03-01T10:00:00.120Z" "soon"`, "VARCHAR",
			`"2026-03-01" "2026-03-01T10:00+02:00" "2026-03-01T10:00:00.120Z" "soon"`,
		},
		{`"2026-03-01T10:00:00.123456789Z"`, "VARCHAR", `"2026-03-01T10:00:00.123456789Z"`},
		{`"2026-02-30"`, "VARCHAR", `"2026-02-30"`},
		{`"1969-12-31"`, "DATE", `"1969-12-31"`},
	} {
		stream := fmt.Sprint("s", i)
		var result Result
		for value := range strings.FieldsSeq(c.appended) {
			f.appendWidening(stream, `[{"v":`+value+`}]`)
			var err error
			result, err = f.tryQuery("FROM "+stream, "") // so that it is DuckDB's column that widens
			require.NoError(t, err)
		}
		assert.Equal(t, []string{c.sqlType}, result.Types, c.appended)
		assert.Equal(t, `[{"v":`+strings.ReplaceAll(c.read, " ", `},{"v":`)+`}]`, string(result.Rows))
	}
}

func TestADoubleAfterManyIntegersIsNotRounded(t *testing.T) {
	f := newFixture(t)
	f.append("n", "["+joinItems(20_480, func(i int) string { return fmt.Sprintf(`{"v":%d}`, i) })+`,{"v":1.5}]`)
	assert.Equal(t, `[{"v":20479},{"v":1.5}]`, f.queryRows("FROM n OFFSET 20479"))
}

func TestColumnsAreUnionedByAnyName(t *testing.T) {
	f := newFixture(t)
	f.append("web-events", `[{"Name": "a", "": 1, "a\u0000b": 2, "say \"hi\"; --": 3, "v0": 4, "É": 5, "appended": 6}]`)
	appended := f.append("web-events", `[{"NAME": "b\u0000", "é": 7, "rowid": true}, {}]`)
	assert.Equal(t, Appended{2, []string{"Name", "", "a\x00b", `say "hi"; --`, "v0", "É", "appended", "rowid"}}, appended)
	result, err := f.tryQuery(`FROM "web-events"`, "")
	require.NoError(t, err)
	assert.Equal(t, appended.Columns, result.Columns)
	assert.Equal(t, `[{"name":"a","É":5,"v0":4},{"name":"b\u0000","É":7,"v0":null},{"name":null,"É":null,"v0":null}]`,
		f.queryRows(`SELECT name AS name, "É", v0 FROM "web-events"`))
}

func TestAnInvalidAppendAddsNothing(t *testing.T) {
	f := newFixture(t)
	fields := func(prefix string, count int) string {
		return "[{" + joinItems(count, func(i int) string { return fmt.Sprintf(`"%s%d":1`, prefix, i) }) + "}]"
	}
	f.append("wide", fields("a", 1000))
	before := f.listStreams()
	for _, c := range []struct{ stream, rows, code, expectedMessage string }{
		{"Orders", `[{"a":1}]`, apierror.InvalidArgument, "lowercase"},
		{"s", `{"a":1}`, apierror.InvalidArgument, "list of objects"},
		{"s", `[{"a":1},{"a":1,"tags":["x"]}]`, apierror.InvalidArgument, `row 2: the field "tags"`},
		{"s", `[{"a":1},3]`, apierror.InvalidArgument, "row 2 is not an object"},
		{"s", `[{"a":1,"A":2}]`, apierror.InvalidArgument, `two values for the field "a"`},
		{"s", `[{"a":1}`, apierror.InvalidArgument, "not valid JSON"},
		{"s", `[{"a":1}] 2`, apierror.InvalidArgument, "nothing after it"},
		{"s", "[" + strings.Repeat("{},", 100_000) + "{}]", apierror.LimitExceeded, "100,000 rows"},
		{"s", strings.Repeat(" ", 32<<20) + "[]", apierror.LimitExceeded, "32 MB"},
		{"s", fields("a", 1001), apierror.LimitExceeded, "1,000 columns"},
		{"wide", fields("b", 1), apierror.LimitExceeded, "1,000 columns"},
	} {
		_, err := f.tryAppend(c.stream, c.rows, "")
		requireAPIError(t, err, c.code, c.expectedMessage)
	}
	assert.Equal(t, before, f.listStreams())
	files, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	assert.Empty(t, files, "none of this needed DuckDB")
	assert.Equal(t, `[{"a999":1}]`, f.queryRows("SELECT a999 FROM wide"))
}

func TestAnIdempotencyKeyRepeatsTheFirstResult(t *testing.T) {
	f := newFixture(t)
	first, err := f.tryAppend("s", `[{"a":1},{"a":2}]`, "key")
	require.NoError(t, err)
	f.append("s", `[{"b":1}]`)
	f.reopen(f.limits)
	again, err := f.tryAppend("s", `[{"a":1},{"a":2}]`, "key")
	require.NoError(t, err)
	assert.Equal(t, first, again)
	assert.Equal(t, `[{"n":3}]`, f.queryRows("SELECT count(*) AS n FROM s"))
}

func TestAnAppendFailsWithItsTransaction(t *testing.T) {
	f := newFixture(t)
	batch, err := NewBatch("s", []byte(`[{"a":"text"}]`))
	require.NoError(t, err)
	require.Error(t, f.db.Update(func(tx *kv.Tx) error {
		_, err := f.Append(tx, f.access, batch, "")
		return errors.Join(err, errors.New("the step could not be recorded"))
	}))
	f.append("s", `[{"a":1}]`)
	assert.Equal(t, `[{"a":1}]`, f.queryRows("FROM s"))
}

func TestDescribeAndDelete(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"a":"x"}]`)
	described, err := f.DescribeStream(t.Context(), f.access, "s")
	require.NoError(t, err)
	assert.Equal(t, Description{Stream{"s", []Column{{"a", "VARCHAR"}}, 1}, []byte(`[{"a":"x"}]`)}, described)

	remove := func(access account.Access) (bool, error) {
		return kv.Write(f.db, func(tx *kv.Tx) (bool, error) { return f.DeleteStream(tx, access, "s") })
	}
	_, err = remove(accounttest.Limited(t, f.db, "acme/main", account.DataWrite))
	requireAPIError(t, err, apierror.Forbidden)

	f.append("s", `[{"a":"not yet applied"}]`)
	deleted, err := remove(f.access)
	require.NoError(t, err)
	assert.True(t, deleted)
	f.append("s", `[{"a":1}]`)
	assert.Equal(t, `[{"a":1}]`, f.queryRows("FROM s"))

	_, err = remove(f.access)
	require.NoError(t, err)
	_, err = f.tryQuery("FROM s", "")
	requireAPIError(t, err, SQLError, "does not exist")
	_, err = f.DescribeStream(t.Context(), f.access, "s")
	requireAPIError(t, err, apierror.NotFound)
}

func TestEachOperationChecksItsScope(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"a":1}]`)
	f.access = accounttest.Limited(t, f.db, "acme/main", account.RunsRead)
	refusal := apierror.GetCode(f.access.Require(account.DataRead))
	_, appendErr := f.tryAppend("s", `[{"a":1}]`, "")
	_, queryErr := f.tryQuery("FROM s", "")
	_, describeErr := f.DescribeStream(t.Context(), f.access, "s")
	_, listErr := kv.Read(f.db, func(tx *kv.Tx) ([]Stream, error) { return f.ListStreams(tx, f.access) })
	_, importErr := f.importContent("s", "csv", "a\n1\n")
	exportErr := f.Export(t.Context(), f.access, BuildSelectAll("s"), "csv", &strings.Builder{})
	for _, err := range []error{appendErr, queryErr, describeErr, listErr, importErr, exportErr} {
		require.Error(t, err)
		requireAPIError(t, err, refusal)
	}
}
