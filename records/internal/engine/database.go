package engine

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"croft/records/internal/duck"
	"croft/records/internal/guard"
	"croft/records/internal/rows"
)

// maxOpenDatabases is exceeded only while more databases are in use at once.
const maxOpenDatabases = 8

// FileName is a workspace's database, in the directory named after it.
const FileName = "workspace.duckdb"

var errFileLocked = errors.New("another process has locked the DuckDB file")

// ScratchDirectory holds the files of imports and exports in progress, in one subdirectory for each workspace.
const ScratchDirectory = "scratch"

// GetExportDirectory returns the only directory that a workspace's database can access, apart from its own files.
func GetExportDirectory(workspace uuid.UUID) string {
	return path.Join(ScratchDirectory, workspace.String(), "exports")
}

// database is one workspace's open file.
type database struct {
	*duck.DB
	workspace uuid.UUID
	// reader is a second descriptor of the file, or nil where there can be none.
	reader *os.File
	// userCount is guarded by the engine's mutex. closeDatabase waits on idle until it is zero.
	userCount int
	idle      sync.WaitGroup

	catalog atomic.Pointer[catalog]
	// mark is the high-water mark: the number of the last journal entry that the file holds.
	mark atomic.Int64
}

// catalog is an immutable snapshot of the streams in a file.
type catalog struct {
	schemas            map[string]rows.Schema
	names, timestamped map[string]bool
	checked            *lru.Cache[string, checkedStatement]
}

func newCatalog(schemas map[string]rows.Schema) *catalog {
	c := &catalog{schemas: schemas, names: map[string]bool{}, timestamped: map[string]bool{}}
	c.checked, _ = lru.New[string, checkedStatement](256) // fails only for a size below 1
	for name, schema := range schemas {
		c.names[name], c.timestamped[name] = true, hasTimestampedView(schema)
	}
	return c
}

func (e *engine) acquireDatabase(workspace uuid.UUID, minMark int64) (*database, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	db := e.takeDatabase(func(db *database) bool { return db.workspace == workspace })
	if db == nil {
		for len(e.open) >= maxOpenDatabases {
			oldest := e.takeDatabase(func(db *database) bool { return db.userCount == 0 })
			if oldest == nil {
				break
			}
			oldest.Close()
		}
		var err error
		if db, err = e.openDatabase(workspace, minMark); err != nil {
			return nil, err
		}
	}
	db.userCount++
	db.idle.Add(1)
	e.open = append(e.open, db)
	return db, nil
}

// takeDatabase removes the first matching database from e.open and returns it, or returns nil.
func (e *engine) takeDatabase(matches func(*database) bool) *database {
	i := slices.IndexFunc(e.open, matches)
	if i < 0 {
		return nil
	}
	db := e.open[i]
	e.open = slices.Delete(e.open, i, i+1)
	return db
}

func (e *engine) releaseDatabase(db *database) {
	e.mu.Lock()
	defer e.mu.Unlock()
	db.userCount--
	db.idle.Done()
}

func (e *engine) closeDatabase(workspace uuid.UUID) {
	e.mu.Lock()
	db := e.takeDatabase(func(db *database) bool { return db.workspace == workspace })
	e.mu.Unlock()
	if db != nil {
		db.idle.Wait()
		db.Close()
	}
}

// openRestricted opens a database that can access one directory, and no extension or network.
func (e *engine) openRestricted(file, allowedDirectory, spill string) (*duck.DB, error) {
	db, err := duck.Open(file, map[string]string{
		"memory_limit": e.memory, "temp_directory": spill, "max_temp_directory_size": "8GiB",
		"autoinstall_known_extensions": "false", "autoload_known_extensions": "false",
		"allow_community_extensions": "false", "allow_persistent_secrets": "false",
		// An append pins a few blocks for each column: at the default of 256 KiB, 1,000 columns run out
		// of memory. Smaller blocks than these slow scans down.
		"default_block_size": "65536",
		// See checkpoint.go.
		"checkpoint_threshold": "1000TB",
	})
	if err != nil {
		return nil, err
	}
	err = db.WithConn(context.Background(), func(conn *duck.Conn) error {
		return conn.Exec(
			// Closing a file that has turned out to be damaged must not write to it.
			"PRAGMA disable_checkpoint_on_shutdown",
			"SET GLOBAL TimeZone = 'UTC'", "SET GLOBAL show_behavior = 'table'",
			"SET allowed_directories = ["+duck.QuoteLiteral(allowedDirectory)+"]",
			"SET enable_external_access = false", "SET lock_configuration = true")
	})
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// openDatabase checkpoints the file. Nothing does so on close, so each open would otherwise replay a longer write-ahead
// log.
func (e *engine) openDatabase(workspace uuid.UUID, minMark int64) (*database, error) {
	db, err := e.openFile(workspace, minMark)
	if err != nil {
		return nil, err
	}
	if db.WithConn(context.Background(), db.checkpoint) == nil {
		return db, nil
	}
	// A full disk, or damage to one stream, must not stop other queries, and DuckDB refuses them after a failed checkpoint until it is reopened.
	db.Close()
	return e.openFile(workspace, minMark)
}

func (e *engine) openFile(workspace uuid.UUID, minMark int64) (db *database, err error) {
	dir := workspace.String()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	db = &database{workspace: workspace}
	// The worker of a server that was killed holds the file for a moment longer.
	for range 40 {
		if err = resyncFiles(path.Join(dir, FileName)); err == nil {
			db.DB, err = e.openRestricted(path.Join(dir, FileName), GetExportDirectory(workspace), path.Join(dir, "spill"))
		}
		if !isLocked(err) && !errors.Is(err, errFileLocked) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil && minMark > 0 {
		err = classifyReadError(err)
	}
	if err != nil {
		return nil, err
	}
	if db.reader, err = openReader(db.getPath(FileName)); err != nil {
		db.Close()
		return nil, err
	}
	// DuckDB treats some damage to its log as an incomplete write, and silently stops replaying there.
	if err = db.WithConn(context.Background(), db.loadCatalog); err == nil && db.mark.Load() < minMark {
		err = newMarkError(db.mark.Load(), minMark)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *database) loadCatalog(conn *duck.Conn) error {
	err := conn.Exec("BEGIN",
		"CREATE SCHEMA IF NOT EXISTS "+rows.QuoteIdentifier(tableSchema),
		"CREATE SCHEMA IF NOT EXISTS "+rows.QuoteIdentifier(guard.TimestampedSchema),
		"CREATE TABLE IF NOT EXISTS "+markTable+" AS SELECT 0::BIGINT AS mark",
		"CREATE TABLE IF NOT EXISTS "+schemaTable+" (name VARCHAR, definition VARCHAR)",
		"CREATE TABLE IF NOT EXISTS "+viewVersionTable+" (version VARCHAR)",
		"COMMIT")
	if err != nil {
		return err
	}
	schemas := map[string]rows.Schema{}
	err = conn.ForEachRow("SELECT definition FROM "+schemaTable, nil, func(row [][]byte) error {
		var schema rows.Schema
		err := json.Unmarshal(row[0], &schema)
		schemas[schema.Name] = schema
		return err
	})
	if err != nil {
		return err
	}
	db.catalog.Store(newCatalog(schemas))
	if err := db.catalog.Load().upgradeViews(conn); err != nil {
		return err
	}
	return conn.ForEachRow("SELECT mark::VARCHAR FROM "+markTable, nil, func(row [][]byte) error {
		mark, err := strconv.ParseInt(string(row[0]), 10, 64)
		db.mark.Store(mark)
		return err
	})
}
