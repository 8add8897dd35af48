package records

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"croft/internal/apierror"
)

func (f *fixture) importContent(stream, format, content string) (Appended, error) {
	imported, err := f.Import(f.t.Context(), f.access, stream, format, strings.NewReader(content), ImportOptions{})
	return Appended{imported.Appended, imported.Columns}, err
}

func (f *fixture) export(query Query, format string) string {
	var out strings.Builder
	require.NoError(f.t, f.Export(f.t.Context(), f.access, query, format, &out))
	return out.String()
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	f := newFixture(t)
	const clean = "item,zip,total,day,paid\n\"Café, large\",00501,1234.5,2026-03-04,true\ntea,10115,-2,2026-03-25,false\n"
	const expected = `[{"item":"Café, large","zip":"00501","total":1234.5,"day":"2026-03-04","paid":true},` +
		`{"item":"tea","zip":"10115","total":-2,"day":"2026-03-25","paid":false}]`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean":       clean,
		"bom-crlf":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf-16":      utf16,
		"no-last-eol": strings.TrimSpace(clean),
		"blank-rows":  "\n" + strings.ReplaceAll(clean, "\n", "\n\n,,,,\n"),
		"title":       "Orders, March,,,\nPrinted,2026-04-01\n\n" + clean,
		"padded":      strings.ReplaceAll(clean, "\n", ",,\n"),
		"two-pages":   strings.Replace(clean, "\ntea", "\nitem,zip,total,day,paid\ntea", 1),
		"german":      "sep=;\nitem;zip;total;day;paid\nCafé, large;00501;1.234,50 €;04.03.2026;TRUE\ntea;10115;-2,00 €;25.03.2026;FALSE\n",
		"american":    "item,zip,total,day,paid\n\"Café, large\",00501,\"$1,234.50\",3/4/26,TRUE\ntea,10115,($2.00),3/25/26,FALSE\n",
		"tabs":        "item\tzip\ttotal\tday\tpaid\nCafé, large\t00501\t1 234,5\t04/03/2026\ttrue\ntea\t10115\t-2\t25/03/2026\tfalse\n",
		"typed":       "item, zip, total, day, paid\n\"Café, large\", 00501, 1234.5, 4 Mar 2026, True\n tea , 10115, -2, \"Mar 25, 2026\", False\n",
	} {
		appended, err := f.importContent(name, "csv", content)
		if assert.NoError(t, err, name) {
			assert.Equal(t, 2, appended.Appended, name)
			assert.Equal(t, expected, f.queryRows(BuildSelectAll(name).SQL), name)
		}
	}
}

func TestCSVColumns(t *testing.T) {
	f := newFixture(t)
	for i, c := range [][2]string{
		{"a,A,,a_1\n1,2,3,4\n5\n", `[{"a":1,"A_2":2,"column_3":3,"a_1":4},{"a":5,"A_2":null,"column_3":null,"a_1":null}]`},
		{"a,b,\n1,2,3\n4,5,6\n", `[{"a":1,"b":2,"column_3":3},{"a":4,"b":5,"column_3":6}]`},
		{"note\none; two\nthree\n", `[{"note":"one; two"},{"note":"three"}]`},
		{"n,country\n1,NA\nN/A,DE\n", `[{"n":1,"country":"NA"},{"n":null,"country":"DE"}]`},
		{"phone,price\n+4930123,$5\n+4930124,€5\n", `[{"phone":"+4930123","price":"$5"},{"phone":"+4930124","price":"€5"}]`},
		{"ip,phone,n\n192.168.100.200,555 123 456,555 123 456\n10.100.100.100,555 987 654,1 200\n",
			`[{"ip":"192.168.100.200","phone":"555 123 456","n":555123456},{"ip":"10.100.100.100","phone":"555 987 654","n":1200}]`},
		{"a;b\n1,234;0,5\n", `[{"a":1.234,"b":0.5}]`},
		{"a,b\n1.234,\"x\r\ny\"\n", `[{"a":1.234,"b":"x\ny"}]`},
		{"t,u\n2026-03-04 09:05:00+02,3/25/2026 1:05 PM\n", `[{"t":"2026-03-04T07:05:00Z","u":"2026-03-25T13:05:00Z"}]`},
		{"```csv\na,b\n--,--\n19.99-,#DIV/0!\n1,2\n```\n", `[{"a":-19.99,"b":null},{"a":1,"b":2}]`},
		{"size,n\n5\" nail,1\n", `[{"size":"5\" nail","n":1}]`},
		{"Orders, March\nitem,size,n\ntea,large,1\njam,small,2\n", `[{"item":"tea","size":"large","n":1},{"item":"jam","size":"small","n":2}]`},
		{"a,b\nx,1\nTotal,2\ny,3\nz,\n", `[{"a":"x","b":1},{"a":"Total","b":2},{"a":"y","b":3},{"a":"z","b":null}]`},
		{"a,born\nx,3/25/55\ny,1/2/49\nz,1/2/2055\n", `[{"a":"x","born":"1955-03-25"},{"a":"y","born":"2049-01-02"},{"a":"z","born":"2055-01-02"}]`},
		{"n\n1,234.50\n12\n", `[{"n":1234.5},{"n":12}]`},
		{"Prices\nin euros\n\nn\n7\nN/A\n12,5\n", `[{"n":7},{"n":null},{"n":12.5}]`},
		{"day\nMar 25, 2026\nMar 26, 2026\n", `[{"day":"2026-03-25"},{"day":"2026-03-26"}]`},
		{"# Exported: today\n# Source: the shop\nname\nann\nbob\n", `[{"name":"ann"},{"name":"bob"}]`},
		{"Staff\n\nname,city\nann,Oslo\n", `[{"name":"ann","city":"Oslo"}]`},
		{"```csv\nname,city\nann,Oslo\n```\n", `[{"name":"ann","city":"Oslo"}]`},
		{"Name:,City:\nann,Oslo\nbob,Rome\n", `[{"Name:":"ann","City:":"Oslo"},{"Name:":"bob","City:":"Rome"}]`},
		{"region,March 2026\nnorth,1\nsouth,2\n", `[{"region":"north","March 2026":1},{"region":"south","March 2026":2}]`},
		{"Staff,March 2026\nname,city,land\nann,Oslo,NO\n", `[{"name":"ann","city":"Oslo","land":"NO"}]`},
		{"zip,sales_to_date\n46082,46082\n", `[{"zip":46082,"sales_to_date":46082}]`},
		{"n,day\n１２．５,２０２６/３/４\n", `[{"n":12.5,"day":"2026-03-04"}]`},
		{"region,2025,2026\nnorth,1,2\n", `[{"region":"north","2025":1,"2026":2}]`},
	} {
		stream := fmt.Sprint("s", i)
		if _, err := f.importContent(stream, "csv", c[0]); assert.NoError(t, err, c[0]) {
			assert.Equal(t, c[1], f.queryRows("FROM "+stream), c[0])
		}
	}
}

func TestATitleAsWideAsItsTableIsSkipped(t *testing.T) {
	f := newFixture(t)
	for i, title := range []string{
		"Sales report,March 2026\n", "Sales report,March 2026,\n,,\n", "Exported:,2026-03-01\n", "Report,Sales\n\n",
		"Shop:,North\nPrinted,2026-03-01\n\n",
	} {
		stream := fmt.Sprint("s", i)
		if _, err := f.importContent(stream, "csv", title+"item,qty\ntea,1\njam,2\n"); assert.NoError(t, err, title) {
			assert.Equal(t, `[{"item":"tea","qty":1},{"item":"jam","qty":2}]`, f.queryRows("FROM "+stream), title)
		}
	}
}

func TestSerialNumbersDoNotTurnAStreamsDatesIntoText(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"due": "2026-03-01", "at": "2026-03-01T09:00:00Z", "n": 1}]`)
	for _, content := range []string{"Due\n46082\n", "at\n46082.375\n"} {
		_, err := f.importContent("s", "csv", content)
		requireAPIError(t, err, apierror.InvalidArgument, "serial number", "the stream has dates")
	}
	_, err := f.importContent("s", "csv", "n\n46082\n")
	require.NoError(t, err)
	assert.Equal(t, `[{"due":"2026-03-01","n":1},{"due":null,"n":46082}]`, f.queryRows("SELECT due, n FROM s"))
}

func TestAFailedImportNamesTheCauseAndAddsNothing(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ format, content, expectedMessage string }{
		{"csv", "a,day\nx,03/04/2026\n", `"03/04/2026" in column "day", row 1 below the header, is ambiguous`},
		{"csv", "a,n\nx,1\nSubtotal,1\ny,2\n", "looks like a subtotal"},
		{"csv", "a;n\nx;1.234\n", "1.234 or 1234"},
		{"csv", "a,n\nx,\"1,234\"\n", "1234 or 1.234"},
		{"csv", "tea,2\njam,1\n", "line 1 should name the columns"},
		{"csv", "a,b\nx,1\nx,2\ny,1,5\n", "more cells than the header"},
		{"csv", "name,city\nann,Oslo\nbob,Rome, Italy\ncy,Bonn, Germany\ndee,Ulm, Germany\n", "row 2 below the header has more cells"},
		{"csv", "a,b\n" + strings.Repeat("x,1\n", 5000) + "x,1,,,,9\n", "5002"},
		{"csv", "a,b\nx,1\n\"y,2\nz,3\n", "quote"},
		{"csv", "a,b\nx,1\ny,2\nTotal,3\n\n", "a row of totals"},
		{"csv", "a,b\nx,1\ny,2\nTotal,3\n\nAll amounts in euros\n", "a row of totals"},
		{"csv", "a,b\nx,1\ny,2\n\nSource: the shop\n", "a note"},
		{"csv", "a,b\n1,x\n2,y\n\nPrinted on Monday\n", "a note"},
		{"csv", "n\n2,000\n1,999\n", "2000 or 2.000"},
		{"csv", "n\n1,234.50\n2,345.60\n3,456.70\nunknown\n", "the header of a single column"},
		{"csv", "name\nSmith, Ann\nJones, Bob\n", "the header of a single column"},
		{"csv", "name\nCher\nSmith,Ann\nPrince\n", "the header of a single column"},
		{"csv", "name\n\nann\nbob\n", "a title above the header in line 3"},
		{"csv", "Report,Sales\nitem,qty\ntea,1\njam,2\n", "a title above the header in line 2"},
		{"csv", "Staff,March 2026\nname,city\nann,Oslo\n", "a title above the header in line 2"},
		{"csv", "item,weight,price\n,kg,$\ntea,1,2\n", "a row of units"},
		{"csv", "a,due\nx,46082\ny,25.03.2026\n", "other values are dates"},
		{"csv", "a,Order date\nx,46082\n", "serial number"},
		{"csv", "a,b\ncaf\xe9,1\n", "not UTF-8"},
		{"csv", "\n\n", "empty"},
		{"csv", "a,b\n", "no rows"},
		{"jsonl", "{\"a\":1}\n{\"a\":{\"b\":1}}\n", `row 2: the field "a"`},
		{"jsonl", "{\"a\":1}\n{\"a\":\n", "cannot be read as jsonl"},
		{"parquet", "a,b\n1,2\n", "cannot be read as parquet"},
		{"xlsx", "", "use csv, jsonl or parquet"},
	} {
		_, err := f.importContent("s", c.format, c.content)
		if assert.Equal(t, apierror.InvalidArgument, apierror.GetCode(err), "%.50q: %v", c.content, err) {
			assert.Contains(t, err.Error(), c.expectedMessage)
			assert.NotContains(t, err.Error(), f.access.Workspace().String())
		}
	}
	readErr := errors.New("the connection was cut")
	_, err := f.Import(t.Context(), f.access, "s", "csv", io.MultiReader(strings.NewReader("a\n1\n"), iotest.ErrReader(readErr)), ImportOptions{})
	require.ErrorIs(t, err, readErr)

	assert.Empty(t, f.listStreams())
	remainingFiles, err := filepath.Glob(f.resolvePath("*", "*", "*"))
	require.NoError(t, err)
	assert.Empty(t, remainingFiles)
}

func TestExportsImportAgain(t *testing.T) {
	f := newFixture(t)
	f.append("source", `[
		{"=name": "=1+1", "": -1, "id": 9007199254740993, "x": 0.1, "day": "2026-03-01", "at": "2026-03-01T10:00:00.5Z", "ok": true},
		{"=name": "'@me, \"you\"\nand é", "": 2}, {"=name": "-5"}]`)
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		query := Query{SQL: "FROM source WHERE ?; -- all", Params: []byte("[true]"), MaxRows: 1}
		_, err := f.importContent(format, "rows."+format, f.export(query, format))
		require.NoError(t, err, format)
		assert.Equal(t, f.queryRows("FROM source"), strings.ReplaceAll(f.queryRows("FROM "+format), "column_2", ""), format)
	}
	assert.Equal(t, "'=a,n,b,c\n'+x,-1,'@y,'-z\n", f.export(Query{SQL: `SELECT '+x' AS "=a", -1 AS n, '@y' AS b, '-z' AS c`}, "csv"))

	var out strings.Builder
	requireAPIError(t, f.Export(t.Context(), f.access, Query{SQL: "FROM glob('*')"}, "parquet", &out), SQLNotAllowed)
	late := Query{SQL: "SELECT CASE WHEN n < 300000 THEN n ELSE error('late') END FROM range(400000) t(n)"}
	requireAPIError(t, f.Export(t.Context(), f.access, late, "csv", &out), SQLError, "late")
	assert.Empty(t, out.String())
}

func TestALargeImportKeepsOrderAndLateTypes(t *testing.T) {
	f := newFixture(t)
	lines := f.export(Query{SQL: "SELECT n, md5(n::VARCHAR) AS hash FROM range(100000) t(n)"}, "jsonl")
	appended, err := f.importContent("s", "jsonl", lines+`{"n": 0.5, "late": true}`)
	require.NoError(t, err)
	assert.Equal(t, Appended{100_001, []string{"n", "hash", "late"}}, appended)
	assert.Equal(t, `[{"n":99999,"late":null},{"n":0.5,"late":true}]`, f.queryRows("SELECT n, late FROM s OFFSET 99999"))
}

func TestAFileThatIsSentSeveralTimesAtOnceIsImportedOnce(t *testing.T) {
	f := newFixture(t)
	codes := make(chan string)
	for range 4 {
		go func() {
			_, err := f.Import(t.Context(), f.access, "orders", "csv", strings.NewReader("n\n1\n"), ImportOptions{Once: true})
			codes <- apierror.GetCode(err)
		}()
	}
	assert.ElementsMatch(t, []string{"", AlreadyImported, AlreadyImported, AlreadyImported}, []string{<-codes, <-codes, <-codes, <-codes})
	assert.JSONEq(t, `[{"n":1}]`, f.queryRows("SELECT * FROM orders"))
}
