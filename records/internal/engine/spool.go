package engine

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"croft/internal/apierror"
	"croft/internal/codec"
	"croft/internal/limits"
	"croft/records/internal/rows"
)

// A spool is a file of encoded batches, each after its length. It keeps an import
// of any size out of memory and out of kv, whose journal holds only its path.
type spoolWriter struct {
	rows.ObjectReader
	file    *os.File
	written int64
	total   Converted
}

const (
	spoolBatchBytes = 2 * limits.MB
	// maxSpoolBytes stops a small compressed file from filling the disk.
	maxSpoolBytes = 4096 * limits.MB
)

// flushIfFull must be called only between rows.
func (w *spoolWriter) flushIfFull() error {
	if w.GetSize() < spoolBatchBytes {
		return nil
	}
	return w.flush()
}

func (w *spoolWriter) flush() error {
	batch := w.TakeBatch()
	w.total.Count, w.total.Columns, w.total.Samples = w.total.Count+batch.Count, batch.Columns, batch.Samples
	encoded, err := codec.Marshal(&batch)
	if err != nil {
		return err
	}
	if w.written += int64(len(encoded)); w.written > maxSpoolBytes {
		return apierror.Limit("the file's rows unpack to more than the limit of 4 GB")
	}
	err = binary.Write(w.file, binary.BigEndian, uint32(len(encoded)))
	if err == nil {
		_, err = w.file.Write(encoded)
	}
	return err
}

func readSpool(name string, fn func(encoded []byte) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		var size uint32
		if err := binary.Read(file, binary.BigEndian, &size); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		encoded := make([]byte, size)
		if _, err := io.ReadFull(file, encoded); err != nil {
			return err
		}
		if err := fn(encoded); err != nil {
			return err
		}
	}
}
