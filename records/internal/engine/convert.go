package engine

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"croft/internal/apierror"
	"croft/records/internal/csvtable"
	"croft/records/internal/duck"
	"croft/records/internal/rows"
)

// Convert is a request to convert an uploaded file, which is alone in its directory, into a spool.
type Convert struct {
	File, Format, Spool string
	// Sheet describes a CSV file, and SheetOptions says how to read its cells.
	Sheet        csvtable.Layout
	SheetOptions csvtable.Options
}

// Converted says what a spool holds.
type Converted struct {
	Count   int
	Columns []rows.Column
	Samples [][]rows.Sample
	// TextCauses is set for a CSV file. See csvtable.Table.GetTextCauses.
	TextCauses map[string]rows.Sample
}

// convertFile uses a separate in-memory database, which has no streams and runs no user SQL.
func (e *engine) convertFile(ctx context.Context, job *Convert) (Converted, error) {
	db, err := e.openRestricted("", path.Dir(job.File), path.Join(path.Dir(job.File), "spill"))
	if err != nil {
		return Converted{}, err
	}
	defer db.Close()
	file, err := os.OpenFile(job.Spool, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return Converted{}, err
	}
	defer file.Close()
	spool := &spoolWriter{file: file}
	read := map[string]func(*duck.Conn, *Convert, *spoolWriter) error{
		CSV: readCSV, JSONLines: readJSONLines, Parquet: readParquet,
	}[job.Format]
	if err = db.WithConn(ctx, func(conn *duck.Conn) error { return read(conn, job, spool) }); err != nil {
		return Converted{}, classifyError(err, func(message string) *apierror.Error {
			// Remove the advice about DuckDB options, which the caller cannot set.
			for _, advice := range []string{"\nPossible ", "\n\n", "Try auto-detecting"} {
				message, _, _ = strings.Cut(message, advice)
			}
			return apierror.Invalid("the file cannot be read as %s: %s", job.Format, strings.ReplaceAll(message, job.File, "upload"))
		})
	}
	if err := spool.flush(); err != nil {
		return Converted{}, err
	}
	return spool.total, file.Sync()
}

func (w *spoolWriter) addObject(text []byte) error {
	if err := w.AddObject(text); err != nil {
		return err
	}
	return w.flushIfFull()
}

func readJSONLines(conn *duck.Conn, job *Convert, spool *spoolWriter) error {
	// The format "auto" also takes one JSON list, or objects that span lines.
	query := "SELECT coalesce(json, 'null') FROM read_json_objects(" + duck.QuoteLiteral(job.File) + ", format = 'auto', compression = 'uncompressed')"
	return conn.ForEachRow(query, nil, func(row [][]byte) error { return spool.addObject(row[0]) })
}

func readParquet(conn *duck.Conn, job *Convert, spool *spoolWriter) error {
	running, err := startQuery(conn, "SELECT * FROM read_parquet("+duck.QuoteLiteral(job.File)+")", duck.Params{})
	if err != nil {
		return err
	}
	defer running.Close()
	objects, object := newObjectWriter(running.Names), []byte(nil)
	return running.ForEachJSONRow(duck.WideAsNumbers, func(values [][]byte) error {
		object = objects.append(object[:0], values)
		return spool.addObject(object)
	})
}

// readCSV reads twice, since what a cell means can depend on the last row of the file.
func readCSV(conn *duck.Conn, job *Convert, spool *spoolWriter) error {
	columns := make([]string, job.Sheet.Width)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d: 'VARCHAR'", i)
	}
	query := fmt.Sprintf(`SELECT * FROM read_csv(%s, delim = %s, quote = '"', escape = '"', new_line = '\n', columns = {%s},
		auto_detect = false, header = false, null_padding = true, parallel = false, compression = 'uncompressed')`,
		duck.QuoteLiteral(job.File), duck.QuoteLiteral(string(job.Sheet.Delimiter)), strings.Join(columns, ", "))
	table := csvtable.NewTable(job.Sheet, job.SheetOptions)
	if err := conn.ForEachRow(query, nil, table.ScanRow); err != nil {
		return err
	}
	if err := table.ChooseFormats(&spool.Builder); err != nil {
		return err
	}
	spool.total.TextCauses = table.GetTextCauses()
	return conn.ForEachRow(query, nil, func(cells [][]byte) error {
		if err := table.ReadRow(cells, &spool.Builder); err != nil {
			return err
		}
		return spool.flushIfFull()
	})
}
