// Package csvtext reads and writes CSV in memory, by the rules of a records
// import and export. It links no database, so that the sandbox can use it.
package csvtext

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"croft/internal/apierror"
	"croft/records/internal/csvtable"
	"croft/records/internal/rows"
)

// Table holds strings, float64s, bools and nils.
type Table struct {
	Columns []string
	Rows    [][]any
}

// Options say how to read cells.
type Options struct {
	// AllText and TextColumns say which columns are not to be read as numbers, dates or booleans.
	AllText     bool
	TextColumns []string
	// Decimal and DateOrder are as for an import.
	Decimal, DateOrder string
}

// Read reads a file that has a header. An empty file has no rows.
func Read(file []byte, options Options) (Table, error) {
	sheetOptions := csvtable.Options{Decimal: options.Decimal, DateOrder: options.DateOrder}
	if err := sheetOptions.Validate(); err != nil {
		return Table{}, err
	}
	text, err := decodeText(file)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return Table{}, err
	}
	var body bytes.Buffer
	layout, err := csvtable.ExtractBody(bytes.NewReader(text), &body)
	if err != nil {
		return Table{}, err
	}
	table := csvtable.NewTable(layout, sheetOptions)
	if options.AllText {
		options.TextColumns = table.GetHeaderNames()
	}
	for _, name := range options.TextColumns {
		if !table.KeepAsText(name) {
			return Table{}, apierror.Invalid("there is no column %.80q to keep as text; the columns are %.500s", name, strings.Join(table.GetHeaderNames(), ", "))
		}
	}
	eachRow := func(handleRecord func([][]byte) error) error {
		return splitRecords(body.Bytes(), byte(layout.Delimiter), func(line int, cells [][]byte) error {
			if len(cells) > layout.Width {
				if len(bytes.TrimSpace(bytes.Join(cells[layout.Width:], nil))) > 0 {
					return apierror.Invalid("line %d has more cells than the header's %d", line, len(layout.Header)).
						WithHint("Put double quotes around any value that contains %q.", layout.Delimiter)
				}
				cells = cells[:layout.Width]
			}
			return handleRecord(cells)
		})
	}
	var builder rows.Builder
	if err := eachRow(table.ScanRow); err != nil {
		return Table{}, err
	}
	if err := table.ChooseFormats(&builder); err != nil {
		return Table{}, err
	}
	err = eachRow(func(cells [][]byte) error { return table.ReadRow(cells, &builder) })
	return convertBatch(builder.TakeBatch()), err
}

func decodeText(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), file)
	if err != nil {
		return nil, apierror.Invalid("the file is not UTF-8 text").WithHint(`In Excel, save it as "CSV UTF-8".`)
	}
	return text, nil
}

func convertBatch(batch rows.Batch) Table {
	table := Table{Rows: make([][]any, batch.Count)}
	for i := range table.Rows {
		table.Rows[i] = make([]any, len(batch.Columns))
	}
	for position, column := range batch.Columns {
		table.Columns = append(table.Columns, column.Name)
		cursor := rows.Cursor(batch.Cells[position])
		for row, text, ok := cursor.Next(batch.Count); ok; row, text, ok = cursor.Next(batch.Count) {
			table.Rows[row][position] = convertCell(column.Kinds, string(text))
		}
	}
	return table
}

// convertCell returns text unchanged if a float64 would round any value in its column.
func convertCell(column rows.Kinds, text string) any {
	switch {
	case column == rows.Boolean:
		return text == "true"
	case column&^(rows.Integer|rows.Double|rows.Respelled) == 0:
		number, _ := strconv.ParseFloat(text, 64) // the column's kinds guarantee a number
		return number
	}
	return text
}

var lineEndingReplacer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Lines reads a file without detecting a header, and omits empty lines.
func Lines(file []byte) ([][]string, error) {
	text, err := decodeText(file)
	if err != nil {
		return nil, err
	}
	text = []byte(lineEndingReplacer.Replace(string(text)))
	lines := [][]string{}
	err = splitRecords(text, byte(csvtable.FindDelimiter(text)), func(_ int, cells [][]byte) error {
		line := make([]string, len(cells))
		for i, cell := range cells {
			line[i] = csvtable.UnescapeFormula(string(cell))
		}
		if len(line) > 1 || line[0] != "" {
			lines = append(lines, line)
		}
		return nil
	})
	return lines, err
}

// Write formats a JSON list of lists as CSV. Strings are escaped so that they cannot become formulas, null is an empty
// cell, and any other value is written as JSON.
func Write(lines []byte, delimiter string) (string, error) {
	if !slices.Contains([]string{",", ";", "\t", "|"}, delimiter) {
		return "", apierror.Invalid(`the delimiter must be ",", ";", "\t" or "|", not %.20q`, delimiter)
	}
	var values [][]json.RawMessage
	if err := json.Unmarshal(lines, &values); err != nil {
		return "", fmt.Errorf("reading the rows: %w", err)
	}
	var out strings.Builder
	writer := csv.NewWriter(&out)
	writer.Comma = rune(delimiter[0])
	for _, line := range values {
		cells := make([]string, len(line))
		for i, value := range line {
			if json.Unmarshal(value, &cells[i]) == nil { // a string, or null
				cells[i] = csvtable.EscapeFormula(cells[i])
			} else {
				cells[i] = string(value)
			}
		}
		if err := writer.Write(cells); err != nil {
			return "", err
		}
	}
	writer.Flush()
	return out.String(), writer.Error()
}
