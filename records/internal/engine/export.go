package engine

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"croft/records/internal/csvtable"
	"croft/records/internal/duck"
)

// The formats of imports and exports.
const (
	CSV       = "csv"
	JSONLines = "jsonl"
	Parquet   = "parquet"
)

func exportParquet(conn *duck.Conn, sql string, params duck.Params, file string) error {
	sql, err := formatSubquery(conn, sql)
	if err != nil {
		return err
	}
	running, err := conn.Query("COPY "+sql+" TO "+duck.QuoteLiteral(file)+" (FORMAT parquet, USE_TMP_FILE false)", params)
	if err != nil {
		return err
	}
	defer running.Close()
	return running.ForEachJSONRow(duck.WideAsNumbers, func([][]byte) error { return nil })
}

// exportText encodes values as a query does, except that integers above 2^53 stay numbers.
func exportText(running *duck.Result, format, name string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 256<<10)
	write := writeJSONLines
	if format == CSV {
		write = writeCSV
	}
	return errors.Join(write(running, out), out.Flush(), file.Close())
}

func writeJSONLines(running *duck.Result, out io.Writer) error {
	objects, line := newObjectWriter(running.Names), []byte(nil)
	return running.ForEachJSONRow(duck.WideAsNumbers, func(values [][]byte) error {
		line = append(objects.append(line[:0], values), '\n')
		_, err := out.Write(line)
		return err
	})
}

func writeCSV(running *duck.Result, out io.Writer) error {
	writer := csv.NewWriter(out)
	record := makeNamesDistinct(running.Names)
	for i, name := range record {
		record[i] = csvtable.EscapeFormula(name)
	}
	if err := writer.Write(record); err != nil {
		return err
	}
	var unquoted []byte
	err := running.ForEachJSONRow(duck.WideAsNumbers, func(values [][]byte) error {
		for i, value := range values {
			switch value[0] {
			case 'n':
				record[i] = ""
			case '"':
				unquoted, _ = jsontext.AppendUnquote(unquoted[:0], value) // it was quoted just now
				record[i] = csvtable.EscapeFormula(string(unquoted))
			default:
				record[i] = string(value)
			}
		}
		return writer.Write(record)
	})
	writer.Flush()
	return errors.Join(err, writer.Error())
}
