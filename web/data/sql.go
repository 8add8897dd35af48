package data

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/records"
	"croft/web/request"
	"croft/web/ui"
)

const maxDisplayedRows = 1000

// resultTable is a query's result or its error.
type resultTable struct {
	records.Result
	cells      [][]gjson.Result
	queryError *apierror.Error
	numeric    []bool
}

var numericTypePattern = regexp.MustCompile(`(?i)^(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL(\([\d, ]+\))?)$`)

func (t resultTable) isNumber(column int) bool { return t.numeric[column] }

func buildTable(result records.Result) resultTable {
	t := resultTable{Result: result}
	for _, name := range result.Types {
		t.numeric = append(t.numeric, numericTypePattern.MatchString(name))
	}
	for _, object := range gjson.ParseBytes(result.Rows).Array() {
		var row []gjson.Result
		for _, cell := range object.ForEach {
			row = append(row, cell)
		}
		t.cells = append(t.cells, row)
	}
	return t
}

// formatCell uses a number's JSON text, because converting to float64 would round it.
func formatCell(cell gjson.Result) string {
	if cell.Type == gjson.String {
		return cell.Str
	}
	return ui.JSONUnescaper.Replace(cell.Raw)
}

func (h *Handlers) runQuery(rc *request.Context, sql string) resultTable {
	result, err := h.Records.Query(rc.Request.Context(), rc.Access, records.Query{SQL: sql, MaxRows: maxDisplayedRows, MaxBytes: 2 * limits.MB})
	if rc.Request.Context().Err() != nil { // the client disconnected
		return resultTable{}
	} else if err != nil {
		return resultTable{queryError: apierror.ToPublic(err)}
	}
	return buildTable(result)
}

func buildStreamQueryPath(rc *request.Context, stream records.Stream) string {
	return rc.BuildQueryPath("/data/sql", "sql", records.BuildSelectAll(stream.Name).SQL+" LIMIT 100")
}

// showConsole takes the SQL from the URL's query, so that a result can be bookmarked.
func (h *Handlers) showConsole(rc *request.Context) error {
	streams, err := h.listStreams(rc)
	if err != nil {
		return err
	}
	var result *resultTable
	if sql := rc.GetValue("sql"); strings.TrimSpace(sql) != "" {
		result = new(h.runQuery(rc, sql))
	}
	return ui.RenderPage(rc, "SQL", consolePage(rc, streams, result))
}
