package records

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

// importColumn imports cells, separated by |, as column v of a CSV with a second column.
func (f *fixture) importColumn(stream, cells string, options ImportOptions) error {
	content := "id,v\n1,\"" + strings.ReplaceAll(cells, "|", "\"\n1,\"") + "\"\n"
	_, err := f.Import(f.t.Context(), f.access, stream, "csv", strings.NewReader(content), options)
	return err
}

func (f *fixture) readColumn(stream string) string {
	values := f.queryRows("SELECT v FROM " + stream)
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(values, `[{"v":`), "}]"), `},{"v":`, "|")
}

func TestCSVCellsAreReadByTheStoredTypeAndNeverMerged(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct {
		stored, cells, expected string
		options                 ImportOptions
	}{
		{cells: `1.1|1.10|2`, expected: `"1.1"|"1.10"|"2"`},
		{cells: `0|0.00|7.5|12.50`, expected: `0|0|7.5|12.5`},
		{cells: `12E3|4567`, expected: `"12E3"|"4567"`},
		{cells: `1.5E3|1e-7`, expected: `1500|1e-07`},
		{cells: `20-11-12|26-03-04`, expected: `"20-11-12"|"26-03-04"`},
		{cells: `1 000|12 345 678 901 234 567 890 123`, expected: `"1 000"|"12 345 678 901 234 567 890 123"`},
		{cells: `$1,200|$950`, expected: `1200|950`},
		{cells: `$(50.00)|$ (1.50)|($2.25)|$3.75`, expected: `-50|-1.5|-2.25|3.75`},
		{cells: `(50,00) €|(1,50 €)`, expected: `-50|-1.5`},
		{cells: `(50|50)`, expected: `"(50"|"50)"`},
		{cells: `1.234|950`, expected: `1.234|950`},
		{cells: `1.200|12.500`, expected: `1.2|12.5`},
		{cells: `1.200 €|950 €|12.500 €`, expected: `1200|950|12500`, options: ImportOptions{Decimal: "comma"}},
		{cells: `1,200`, expected: `1200`, options: ImportOptions{Decimal: "point"}},
		{cells: `03/04/2026`, expected: `"2026-04-03"`, options: ImportOptions{DateOrder: "dmy"}},
		{cells: `03/04/2026`, expected: `"2026-03-04"`, options: ImportOptions{DateOrder: "mdy"}},

		{stored: `10.5`, cells: `N/A|N/A`, expected: `10.5|null|null`},
		{stored: `"2026-03-01"`, cells: `-`, expected: `"2026-03-01"|null`},
		{stored: `true`, cells: `N/A|FALSE`, expected: `true|null|false`},
		{stored: `10.5`, cells: `1.1|1.10|12E3`, expected: `10.5|1.1|1.1|12000`},
		{stored: `1`, cells: `555 123 456`, expected: `1|555123456`},
		{stored: `"x"`, cells: `10.11.12`, expected: `"x"|"10.11.12"`},
		{stored: `"x"`, cells: `(12)|1 234 567`, expected: `"x"|"(12)"|"1 234 567"`},
		{stored: `"x"`, cells: `03/04/2026|46082|N/A`, expected: `"x"|"03/04/2026"|"46082"|"N/A"`},
		{stored: `"x"`, cells: `TRUE`, expected: `"x"|"TRUE"`},
		{stored: `10.5`, cells: `$1,200.00|unknown`, expected: `"10.5"|"$1,200.00"|"unknown"`, options: ImportOptions{Widen: true}},
	} {
		stream := fmt.Sprint("s", i)
		f.append(stream, buildRows(c.stored))
		if assert.NoError(t, f.importColumn(stream, c.cells, c.options), c.cells) {
			assert.Equal(t, c.expected, f.readColumn(stream), c.cells)
		}
	}
}

func TestACSVCellThatDoesNotFitTheStoredTypeIsNamed(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct{ stored, cells, expected string }{
		{`10.5`, `1|N/A|unknown|2`, `row 3: column "v" has the type DOUBLE, which cannot hold "unknown"`},
		{`10115`, `10117|00501`, `row 2: column "v" has the type BIGINT, which cannot hold "00501"`},
		{`10.5`, `$1|€2`, `row 2: column "v" has the type DOUBLE, which cannot hold "€2"`},
		{`10.5`, `1|9007199254740993`, `row 2: column "v" has the type DOUBLE, which cannot hold "9007199254740993"`},
		{`1`, `25.03.2026`, `row 1: column "v" has the type BIGINT, which cannot hold "25.03.2026"`},
		{`"2026-03-01"`, `2026-03-02|2026-02-30`, `row 2: column "v" has the type DATE, which cannot hold "2026-02-30"`},
	} {
		stream := fmt.Sprint("s", i)
		f.append(stream, buildRows(c.stored))
		requireAPIError(t, f.importColumn(stream, c.cells, ImportOptions{}), TypeConflict, c.expected)
	}
}

func TestAPointThatCouldSeparateThousandsIsAmbiguous(t *testing.T) {
	f := newFixture(t)
	f.append("integers", buildRows(`950`))
	for _, c := range [][2]string{
		{"s", "day,v\n25.03.2026,1.200 €\n26.03.2026,950 €\n27.03.2026,12.500 €\n"},
		{"s", "id,v\n1,1.234 €\n"},
		{"s", "day,v\n25.03.2026,1.234\n"},
		{"s", "id,v\n1,1.200\n2,950\n"},
		{"s", "id,v\n1,\"1,799 €\"\n"},
		{"integers", "id,v\n1,1.234\n"},
	} {
		_, err := f.importContent(c[0], "csv", c[1])
		requireAPIError(t, err, apierror.InvalidArgument, `column "v", row 1 below the header, is ambiguous`)
		assert.Equal(t, "decimal", apierror.ToPublic(err).Details["option"])
	}
	requireAPIError(t, f.importColumn("s", "1", ImportOptions{Decimal: "dot"}), apierror.InvalidArgument, `got "dot"`)
	requireAPIError(t, f.importColumn("s", "1", ImportOptions{DateOrder: "ymd"}), apierror.InvalidArgument, `got "ymd"`)
}

func TestAHeaderInWordsMatchesTheStoredColumn(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"order_id": "a", "unitPrice": 1, "a_b": 1}]`)
	appended, err := f.importContent("s", "csv", "Order ID,Unit price,a b,a_b\n(12),N/A,2,3\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"order_id", "unitPrice", "a_b", "a b"}, appended.Columns)
	assert.Equal(t, `[{"order_id":"(12)","unitPrice":null,"a_b":3,"a b":2}]`, f.queryRows("FROM s OFFSET 1"))
}

// callbackReader is empty, and calls its function when it is read.
type callbackReader func()

func (r callbackReader) Read([]byte) (int, error) {
	r()
	return 0, io.EOF
}

func TestAnImportFailsIfAColumnBecomesTextWhileItIsRead(t *testing.T) {
	f := newFixture(t)
	content := io.MultiReader(strings.NewReader("v\n(12)\n"), callbackReader(func() { f.append("s", buildRows(`"x"`)) }))
	_, err := f.Import(t.Context(), f.access, "s", "csv", content, ImportOptions{})
	requireAPIError(t, err, apierror.Conflict, `column "v" became text`)
	require.Equal(t, `"x"`, f.readColumn("s"))
}

func TestAColumnOfMissingValuesHasNoTypeYet(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.importColumn("s", "N/A|-", ImportOptions{}))
	require.NoError(t, f.importColumn("s", "$1,200.50", ImportOptions{}))
	assert.Equal(t, "null|null|1200.5", f.readColumn("s"))

	require.NoError(t, f.importColumn("countries", "NA", ImportOptions{}))
	assert.Equal(t, `"NA"`, f.readColumn("countries"))
}

func TestAnImportReportsTheTypesOfNewColumns(t *testing.T) {
	f := newFixture(t)
	importCSV := func(content string) string {
		imported, err := f.Import(t.Context(), f.access, "s", "csv", strings.NewReader(content), ImportOptions{})
		require.NoError(t, err)
		return fmt.Sprint(imported.NewColumns)
	}
	assert.Equal(t, `[item VARCHAR qty BIGINT total VARCHAR (row 2 has "9 zł") due VARCHAR (only nulls so far)]`, importCSV("item,qty,total,due\ntea,1,7.5,N/A\njam,2,9 zł,\n"))
	assert.Equal(t, `[qty DOUBLE due DATE]`, importCSV("item,qty,due\ntea,1.5,2026-03-01\n"))
	assert.Equal(t, `[]`, importCSV("item,qty\ntea,1\n"))
}

func TestAnIDThatASpreadsheetRoundedIsRefused(t *testing.T) {
	f := newFixture(t)
	_, err := f.importContent("s", "csv", "item,Order ID\ntea,17\njam,1.23457E+15\n")
	requireAPIError(t, err, apierror.InvalidArgument, `"1.23457E+15" in column "Order ID", row 2`)
	f.append("integers", buildRows("17"))
	requireAPIError(t, f.importColumn("integers", "1.23457E+15", ImportOptions{}), apierror.InvalidArgument, "has rounded")
	require.NoError(t, f.importColumn("measurements", "6.02214E+23", ImportOptions{}))
}

func TestAConflictNamesTheStoredColumnAndTheValueType(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"unitPrice": 1}]`)
	_, err := f.importContent("s", "csv", "item,Unit price\ntea,free\n")
	requireAPIError(t, err, TypeConflict, `column "unitPrice"`)
	for value, expected := range map[string]string{`"5"`: `"5" (a string)`, `true`: `"true" (a boolean)`} {
		_, err = f.tryAppend("s", `[{"UNITPRICE": `+value+`}]`, "")
		requireAPIError(t, err, TypeConflict, `column "unitPrice"`, expected)
	}
}
