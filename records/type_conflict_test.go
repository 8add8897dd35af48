package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

// buildRows returns a JSON list with one row for each of the space-separated values, in column v.
func buildRows(values string) string {
	if values == "" {
		return "[]"
	}
	return `[{"v":` + strings.ReplaceAll(values, " ", `},{"v":`) + `}]`
}

func TestAValueThatWouldTurnAColumnIntoTextIsAConflict(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct {
		stored, added, value, columnType string
		row                              int
	}{
		{`10.5 9`, `1 null "n/a" true`, "n/a", "DOUBLE", 3},
		{`1`, `"12"`, "12", "BIGINT", 1},
		{`1`, `""`, "", "BIGINT", 1},
		{`1`, `0.5 9007199254740993`, "9007199254740993", "DOUBLE", 2},
		{`1`, `"9007199254740993" 0.5`, "0.5", "BIGINT", 2},
		{`1`, `"09007199254740993"`, "09007199254740993", "BIGINT", 1},
		{`1`, `"9223372036854775808"`, "9223372036854775808", "BIGINT", 1},
		{`0.5`, `"9007199254740993"`, "9007199254740993", "DOUBLE", 1},
		{`true`, `1`, "1", "BOOLEAN", 1},
		{`"2026-03-01"`, `"2026-03-01T10:00:00Z" "soon"`, "soon", "TIMESTAMPTZ", 2},
		{``, `10.5 9 "n/a"`, "n/a", "DOUBLE", 3},
		{`null`, `"n/a" 9`, "n/a", "BIGINT", 1},
	} {
		stream := fmt.Sprint("s", i)
		f.append(stream, buildRows(c.stored))
		before := f.listStreams()
		_, appendErr := f.tryAppend(stream, buildRows(c.added), "")
		_, importErr := f.importContent(stream, "jsonl", buildRows(c.added))
		for _, err := range []error{appendErr, importErr} {
			requireAPIError(t, err, TypeConflict, fmt.Sprint("row ", c.row), `column "v"`, fmt.Sprintf("%q", c.value))
			assert.Equal(t, map[string]any{"row": fmt.Sprint(c.row), "column": "v", "value": c.value, "type": c.columnType}, formatDetails(err), c.added)
		}
		assert.Equal(t, before, f.listStreams())
	}
}

func formatDetails(err error) map[string]any {
	details := map[string]any{}
	for name, value := range apierror.ToPublic(err).Details {
		details[name] = fmt.Sprint(value)
	}
	return details
}

func TestValuesThatFitAreNoConflict(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct{ stored, added, columnType, expected string }{
		{`1`, `"7311234567890123457" "-9007199254740992"`, "BIGINT", `1 "7311234567890123457" -9007199254740992`},
		{``, `"7311234567890123457" 1`, "BIGINT", `"7311234567890123457" 1`},
		{`"7311234567890123457"`, `"x"`, "VARCHAR", `"7311234567890123457" "x"`},
		{`1`, `2.5`, "DOUBLE", `1 2.5`},
		{`"x"`, `1.50 true`, "VARCHAR", `"x" "1.50" "true"`},
		{``, `"2026-03-01" "soon"`, "VARCHAR", `"2026-03-01" "soon"`},
	} {
		stream := fmt.Sprint("s", i)
		f.append(stream, buildRows(c.stored))
		f.append(stream, buildRows(c.added))
		result, err := f.tryQuery("FROM "+stream, "")
		require.NoError(t, err)
		assert.Equal(t, []string{c.columnType}, result.Types, c.added)
		assert.Equal(t, buildRows(c.expected), string(result.Rows))
	}
}

// The check is in Append, so that every entry in the journal applies, whichever release wrote it.
func TestAWideningEntryInTheJournalAppliesAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.append("s", buildRows(`10.5 9`))
	f.queryRows("FROM s")
	f.appendWidening("s", buildRows(`"n/a"`))
	f.reopen(f.limits)
	assert.Equal(t, buildRows(`"10.5" "9" "n/a"`), f.queryRows("FROM s"))
}

func TestAQueryOfAMissingStreamNamesItInDetails(t *testing.T) {
	f := newFixture(t)
	_, err := f.tryQuery("WITH recent AS (FROM Orders WHERE id > ?) FROM recent", "[0]")
	requireAPIError(t, err, SQLError)
	assert.Equal(t, map[string]any{"missing_stream": "orders"}, apierror.ToPublic(err).Details)
}
