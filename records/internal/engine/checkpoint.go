package engine

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"croft/internal/codec"
	"croft/internal/disk"
	"croft/internal/limits"
	"croft/records/internal/duck"
)

// A DuckDB checkpoint overwrites metadata blocks that the previous checkpoint still uses. Each has one checksum, so a
// power cut that tears such a write makes the whole file unreadable. Automatic checkpoints are therefore disabled,
// and each checkpoint here first saves those blocks in an undo file, which the next opening applies if necessary.
const (
	undoFileName = "checkpoint-undo"
	// headersSize covers a DuckDB file's main header and its two database headers. Block 0 follows them.
	headersSize = 3 * 4096
	// maxLogBytes is the size of the write-ahead log at which an apply ends with a checkpoint.
	maxLogBytes = 16 * limits.MB
)

// FreeBytesFileName holds the size of the free blocks of a workspace's database at its last checkpoint, as a decimal number.
const FreeBytesFileName = "free-bytes"

type checkpointUndo struct {
	// Headers identifies the checkpoint to which the blocks belong.
	Headers        []byte           `cbor:"headers"`
	BlocksByOffset map[int64][]byte `cbor:"blocks"`
}

func (db *database) getPath(name string) string { return path.Join(db.workspace.String(), name) }

func (db *database) getLogSize() int64 {
	info, err := os.Stat(db.getPath(FileName + ".wal"))
	if err != nil {
		return 0
	}
	return info.Size()
}

// checkpointAfterApply bounds the log, and frees the blocks of a deleted stream. The entries are
// durable already, so it returns only an error after which the database must be reopened.
func (db *database) checkpointAfterApply(conn *duck.Conn, entries []Entry) error {
	hasDeletion := slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Batch == nil && entry.Spool == "" })
	if hasDeletion || db.getLogSize() >= maxLogBytes {
		if err := db.checkpoint(conn); isFatal(err) {
			return err
		}
	}
	return nil
}

// checkpoint moves the write-ahead log into the database file.
func (db *database) checkpoint(conn *duck.Conn) error {
	if db.getLogSize() == 0 {
		return nil
	}
	if db.reader != nil {
		if err := db.saveCheckpointUndo(conn); err != nil {
			return err
		}
	}
	if err := conn.Exec("CHECKPOINT"); err != nil {
		return err
	}
	_ = os.Remove(db.getPath(undoFileName)) // one that remains no longer matches the headers
	freeBytes, err := conn.QueryStrings("SELECT (free_blocks * block_size)::VARCHAR FROM pragma_database_size() WHERE database_name = current_database()")
	if err != nil {
		return err
	}
	return os.WriteFile(db.getPath(FreeBytesFileName), []byte(freeBytes[0]), 0o600)
}

func (db *database) saveCheckpointUndo(conn *duck.Conn) error {
	undo := checkpointUndo{Headers: make([]byte, headersSize), BlocksByOffset: map[int64][]byte{}}
	if _, err := db.reader.ReadAt(undo.Headers, 0); err != nil {
		return err
	}
	const query = "SELECT block_id::VARCHAR, block_size::VARCHAR FROM pragma_metadata_info(), pragma_database_size() WHERE database_name = current_database()"
	err := conn.ForEachRow(query, nil, func(row [][]byte) error {
		blockID, idErr := strconv.ParseInt(string(row[0]), 10, 64)
		blockSize, sizeErr := strconv.ParseInt(string(row[1]), 10, 64)
		offset, block := headersSize+blockID*blockSize, make([]byte, blockSize)
		count, readErr := db.reader.ReadAt(block, offset)
		if errors.Is(readErr, io.EOF) { // a block that is allocated, and not yet written
			readErr = nil
		}
		undo.BlocksByOffset[offset] = block[:count]
		return errors.Join(idErr, sizeErr, readErr)
	})
	if err != nil {
		return err
	}
	encoded, err := codec.Marshal(&undo)
	if err != nil {
		return err
	}
	return disk.WriteAtomically(db.getPath(undoFileName), func(file io.Writer) error { _, err := file.Write(encoded); return err })
}

// undoCheckpoint restores the metadata blocks of file, which the caller has locked, if a checkpoint began and did not write its header.
func undoCheckpoint(file *os.File) error {
	undoPath := path.Join(path.Dir(file.Name()), undoFileName)
	encoded, err := os.ReadFile(undoPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var undo checkpointUndo
	headers := make([]byte, headersSize)
	_, readErr := file.ReadAt(headers, 0)
	if err := errors.Join(err, readErr, codec.Unmarshal(encoded, &undo)); err != nil {
		return err
	}
	if bytes.Equal(headers, undo.Headers) {
		for offset, block := range undo.BlocksByOffset {
			if _, err := file.WriteAt(block, offset); err != nil {
				return err
			}
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return os.Remove(undoPath)
}

// Close closes reader last, since closing any descriptor of the file releases DuckDB's lock on it.
func (db *database) Close() {
	db.DB.Close()
	if db.reader != nil {
		_ = db.reader.Close() // it was only read
	}
}
