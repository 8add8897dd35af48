package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"croft/internal/codec"
	"croft/records/internal/duck"
	"croft/records/internal/rows"
)

// Entry is one journal entry: an append to a stream or, with neither Batch nor Spool, the stream's deletion.
type Entry struct {
	// Number counts a workspace's entries from 1, without gaps.
	Number   int64     `cbor:"Number"`
	Stream   string    `cbor:"Stream"`
	StreamID int64     `cbor:"StreamID"`
	At       time.Time `cbor:"At"`
	// Batch is an encoded rows.Batch.
	Batch []byte `cbor:"Batch,omitempty"`
	// Spool is the path of a file of batches, for an import.
	Spool string `cbor:"Spool,omitempty"`
}

// Apply is a request to apply journal entries to a workspace's file. It is idempotent. The caller must send at most one at
// a time for each workspace.
type Apply struct {
	Entries []Entry
	// Head is the number of the journal's last entry, which may be in a later request.
	Head int64
	// Schemas has each stream that the entries name, as it is at Head.
	Schemas map[string]rows.Schema
}

func (db *database) applyEntries(conn *duck.Conn, job *Apply) error {
	mark := db.mark.Load()
	if mark > job.Head {
		return newMarkError(mark, job.Head)
	}
	entries := slices.DeleteFunc(job.Entries, func(entry Entry) bool { return entry.Number <= mark })
	if len(entries) == 0 {
		return nil
	}
	// Widening early loses nothing, so it need not commit with the rows.
	if err := db.migrateSchemas(conn, job.Schemas); err != nil {
		return err
	}
	if err := conn.Exec("BEGIN"); err != nil {
		return err
	}
	byStream := map[string][]Entry{}
	for _, entry := range entries {
		if entry.StreamID == job.Schemas[entry.Stream].ID { // else the stream has since been deleted
			byStream[entry.Stream] = append(byStream[entry.Stream], entry)
		}
	}
	for stream, entries := range byStream {
		if err := appendEntries(conn, job.Schemas[stream], entries); err != nil {
			return err
		}
	}
	mark = entries[len(entries)-1].Number
	if err := conn.Exec(fmt.Sprint("UPDATE ", markTable, " SET mark = ", mark), "COMMIT"); err != nil {
		return err
	}
	db.mark.Store(mark)
	return db.checkpointAfterApply(conn, entries)
}

func (db *database) migrateSchemas(conn *duck.Conn, targetSchemas map[string]rows.Schema) error {
	for name, to := range targetSchemas {
		schemas := db.catalog.Load().schemas
		statements := buildMigration(name, schemas[name], to)
		if statements == nil {
			continue
		}
		if err := conn.Exec(slices.Concat([]string{"BEGIN"}, statements, []string{"COMMIT"})...); err != nil {
			return err
		}
		schemas = maps.Clone(schemas)
		if schemas[name] = to; to.ID == 0 {
			delete(schemas, name)
		}
		db.catalog.Store(newCatalog(schemas))
	}
	return nil
}

// columnTarget is the appender's index for a stream's column. Its spelling column, if there is one, has the next index.
type columnTarget struct {
	column        int
	columnType    rows.Type
	keepsSpelling bool
}

func appendEntries(conn *duck.Conn, schema rows.Schema, entries []Entry) error {
	columns, targets := []string{timeColumn}, map[string]columnTarget{}
	for i, column := range schema.Columns {
		if column.Kinds == 0 {
			continue
		}
		targets[rows.FoldCase(column.Name)] = columnTarget{len(columns), column.Kinds.Type(), column.Kinds.KeepsSpelling()}
		if columns = append(columns, getValueColumnName(i)); column.Kinds.KeepsSpelling() {
			columns = append(columns, getSpellingColumnName(i))
		}
	}
	return conn.Append(tableSchema, schema.Name, columns, func(appender *duck.Appender) error {
		for _, entry := range entries {
			err := entry.forEachBatch(func(batch rows.Batch) error { return appendBatch(appender, targets, batch, entry.At) })
			if err != nil {
				return fmt.Errorf("apply journal entry %d: %w", entry.Number, err)
			}
		}
		return nil
	})
}

func (e Entry) forEachBatch(fn func(rows.Batch) error) error {
	decode := func(encoded []byte) error {
		var batch rows.Batch
		if err := codec.Unmarshal(encoded, &batch); err != nil {
			return err
		}
		return fn(batch)
	}
	if e.Spool != "" {
		return readSpool(e.Spool, decode)
	}
	return decode(e.Batch)
}

func appendBatch(appender *duck.Appender, targets map[string]columnTarget, batch rows.Batch, at time.Time) error {
	for first := 0; first < batch.Count; {
		count := min(batch.Count-first, appender.GetAvailableRows())
		for row := range count {
			appender.SetTime(0, row, at)
		}
		for i, column := range batch.Columns {
			if err := targets[rows.FoldCase(column.Name)].setValues(appender, (*rows.Cursor)(&batch.Cells[i]), first, count); err != nil {
				return err
			}
		}
		if err := appender.Advance(count); err != nil {
			return err
		}
		first += count
	}
	return nil
}

func (t columnTarget) setValues(appender *duck.Appender, cells *rows.Cursor, first, count int) error {
	for {
		row, text, more := cells.Next(first + count)
		if !more {
			return nil
		}
		err := appender.Set(t.column, row-first, t.columnType, text)
		if err == nil && t.keepsSpelling && rows.IsRespelled(t.columnType, text) {
			err = appender.Set(t.column+1, row-first, rows.TextType, text)
		}
		if err != nil {
			return err
		}
	}
}
