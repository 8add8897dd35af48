package engine

import (
	"fmt"
	"slices"
	"strings"

	"croft/records/internal/duck"
	"croft/records/internal/rows"
)

// Query runs, checks or exports a statement.
type Query struct {
	SQL               string
	Params            []byte
	MaxRows, MaxBytes int
	// RevealTokens lets the statement see hook and webhook tokens.
	RevealTokens bool
	// CheckOnly binds the statement without running it.
	CheckOnly bool
	// File, if set, is a path in the export directory to which the rows are written in Format.
	File, Format string
}

func (db *database) runQuery(conn *duck.Conn, job *Query) (Result, error) {
	catalog := db.catalog.Load()
	result, err := catalog.executeQuery(conn, job)
	return result, catalog.addSchemaHints(err, job.SQL)
}

func (c *catalog) executeQuery(conn *duck.Conn, job *Query) (Result, error) {
	params, err := decodeParams(job.Params)
	if err != nil {
		return Result{}, err
	}
	if job.RevealTokens {
		if err := conn.Exec("SET VARIABLE " + revealVariable + " = true"); err != nil {
			return Result{}, err
		}
	}
	// Defence in depth: DuckDB also rejects writes in this transaction.
	if err := conn.BeginReadOnly(); err != nil {
		return Result{}, err
	}
	sql, err := c.prepareStatement(conn, job.SQL, params)
	switch {
	case err != nil:
		return Result{}, err
	case job.CheckOnly:
		return Result{}, conn.CheckStatement(sql)
	case job.Format == Parquet:
		return Result{}, exportParquet(conn, sql, params, job.File)
	}
	running, err := startQuery(conn, sql, params)
	if err != nil {
		return Result{}, err
	}
	defer running.Close()
	if job.File != "" {
		return Result{}, exportText(running, job.Format, job.File)
	}
	return collectRows(running, job.MaxRows, job.MaxBytes)
}

// formatSubquery wraps a statement in parentheses. It reprints sql first, which may end in a semicolon or a comment.
func formatSubquery(conn *duck.Conn, sql string) (string, error) {
	printed, err := conn.QueryStrings("SELECT json_deserialize_sql(json_serialize_sql(?::VARCHAR))", sql)
	if err != nil {
		return "", err
	}
	return "(" + printed[0] + ")", nil
}

// startQuery starts a statement. If some result columns have unsupported types, it restarts it with those cast to text.
func startQuery(conn *duck.Conn, sql string, params duck.Params) (*duck.Result, error) {
	running, err := conn.Query(sql, params)
	if err != nil || !slices.ContainsFunc(running.Types, func(t duck.Type) bool { return t.Opaque }) {
		return running, err
	}
	running.Close()
	selected := make([]string, len(running.Names))
	for i, name := range running.Names {
		cast := ""
		if running.Types[i].Opaque {
			cast = "::VARCHAR"
		}
		selected[i] = fmt.Sprintf("#%d%s AS %s", i+1, cast, rows.QuoteIdentifier(rows.UnescapeName(name)))
	}
	if sql, err = formatSubquery(conn, sql); err != nil {
		return nil, err
	}
	return conn.Query("SELECT "+strings.Join(selected, ", ")+" FROM "+sql, params)
}
