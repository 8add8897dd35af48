package engine

import (
	"errors"
	"fmt"

	"croft/records/internal/duck"
	"croft/records/internal/rows"
)

// makeNamesDistinct adds a numeric suffix to each repeated name, avoiding the names of other columns.
func makeNamesDistinct(columns []string) []string {
	names := make([]string, len(columns))
	taken, next := map[string]bool{}, map[string]int{}
	for i, column := range columns {
		names[i] = rows.UnescapeName(column)
		taken[names[i]] = true
	}
	for i, name := range names {
		if next[name]++; next[name] == 1 {
			continue
		}
		for n := next[name] - 1; taken[names[i]]; n++ {
			names[i] = fmt.Sprint(name, "_", n)
		}
		taken[names[i]] = true
	}
	return names
}

// objectWriter holds each column's name as JSON.
type objectWriter [][]byte

func newObjectWriter(columns []string) (w objectWriter) {
	for _, name := range makeNamesDistinct(columns) {
		w = append(w, append(duck.AppendString(nil, name), ':'))
	}
	return w
}

func (w objectWriter) append(out []byte, values [][]byte) []byte {
	out = append(out, '{')
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(out, w[i]...), value...)
	}
	return append(out, '}')
}

var errResultLimit = errors.New("the result has reached maxRows or maxBytes")

// collectRows reads rows until the next one would exceed maxRows or maxBytes. A limit of 0 means none.
func collectRows(running *duck.Result, maxRows, maxBytes int) (Result, error) {
	result := Result{Columns: makeNamesDistinct(running.Names)}
	for _, t := range running.Types {
		result.Types = append(result.Types, t.Name)
	}
	objects, out, count := newObjectWriter(running.Names), []byte{'['}, 0
	err := running.ForEachJSONRow(duck.WideAsStrings, func(values [][]byte) error {
		extended := out
		if count++; count > 1 {
			extended = append(extended, ',')
		}
		extended = objects.append(extended, values)
		if maxRows > 0 && count > maxRows || maxBytes > 0 && len(extended)+len("]") > maxBytes {
			return errResultLimit
		}
		out = extended
		return nil
	})
	if result.Truncated = errors.Is(err, errResultLimit); result.Truncated {
		err = nil
	}
	out = append(out, ']')
	result.Rows = out
	return result, err
}
