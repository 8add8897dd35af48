// Package duck wraps the parts of DuckDB's C API that database/sql hides:
// streamed results, exact values and appends by column. It has no product rules.
package duck

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Error is an error message from DuckDB.
type Error string

func (e Error) Error() string { return string(e) }

// The classes of the errors for memory_limit, and for a block that fails its checksum.
const (
	OutOfMemory = "Out of Memory"
	Corruption  = "Data Corruption"
)

// corruptionText is in the message for a block that fails its checksum.
const corruptionText = "Corrupt database file"

// GetErrorClass returns the class of a DuckDB error, such as "Binder", or "" for any other error.
func GetErrorClass(err error) string {
	message, _ := errors.AsType[Error](err)
	class, _, _ := strings.Cut(string(message), " Error: ")
	// A failed commit has the class TransactionContext, whatever its cause.
	if class == "TransactionContext" && strings.Contains(string(message), "memory_limit") {
		return OutOfMemory
	}
	if class == "TransactionContext" && strings.Contains(string(message), corruptionText) {
		return Corruption
	}
	return class
}

// QuoteLiteral quotes text for SQL.
func QuoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// DB is an open database.
type DB struct{ handle mapping.Database }

// Open opens or creates a file; an empty path makes a database in memory.
func Open(path string, settings map[string]string) (*DB, error) {
	var config mapping.Config
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	for name, value := range settings {
		if mapping.SetConfig(config, name, value) == mapping.StateError {
			return nil, errors.New("DuckDB refused the setting " + name)
		}
	}
	var db DB
	var message string
	if mapping.OpenExt(path, &db.handle, config, &message) == mapping.StateError {
		return nil, Error(message)
	}
	return &db, nil
}

// Close closes a database that has no connections left.
func (db *DB) Close() { mapping.Close(&db.handle) }

// Conn is a connection, for one goroutine.
type Conn struct {
	handle   mapping.Connection
	readOnly bool
}

// BeginReadOnly starts a transaction in which DuckDB refuses to write to a table.
func (c *Conn) BeginReadOnly() error {
	c.readOnly = true
	return c.Exec("BEGIN TRANSACTION READ ONLY")
}

// WithConn runs fn on a new connection, which is interrupted when ctx ends. A transaction that fn leaves open is rolled
// back.
func (db *DB) WithConn(ctx context.Context, fn func(*Conn) error) error {
	var conn Conn
	if mapping.Connect(db.handle, &conn.handle) == mapping.StateError {
		return errors.New("DuckDB refused a connection")
	}
	defer mapping.Disconnect(&conn.handle)
	finished, stopped := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for { // each new statement clears the interrupt
			mapping.Interrupt(conn.handle)
			select {
			case <-finished:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	err := fn(&conn)
	if !stop() {
		close(finished)
		<-stopped
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Exec runs trusted statements in turn.
func (c *Conn) Exec(statements ...string) error {
	for _, statement := range statements {
		var result mapping.Result
		var err error
		if mapping.Query(c.handle, statement, &result) == mapping.StateError {
			err = Error(mapping.ResultError(&result))
		}
		mapping.DestroyResult(&result)
		if err != nil {
			return err
		}
	}
	return nil
}

// QueryStrings runs a trusted query that returns one text column.
func (c *Conn) QueryStrings(query string, params ...any) (texts []string, err error) {
	err = c.ForEachRow(query, params, func(row [][]byte) error {
		texts = append(texts, string(row[0]))
		return nil
	})
	return texts, err
}

// ForEachRow runs a trusted query whose columns are all text. A null is nil, and
// the row is valid only during the call.
func (c *Conn) ForEachRow(query string, params []any, fn func(row [][]byte) error) error {
	result, err := c.Query(query, Params{Positional: params})
	if err != nil {
		return err
	}
	defer result.Close()
	row := make([][]byte, len(result.Names))
	return result.forEachChunk(func(vectors []vector, size int) error {
		for i := range size {
			for column, v := range vectors {
				if row[column] = nil; v.isValid(i) {
					row[column] = v.getText(i)
				}
			}
			if err := fn(row); err != nil {
				return err
			}
		}
		return nil
	})
}
