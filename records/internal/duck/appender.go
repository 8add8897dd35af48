package duck

import (
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"croft/records/internal/rows"
)

// Appender fills a table a chunk at a time. A value that is not set is null.
type Appender struct {
	handle  mapping.Appender
	chunk   mapping.DataChunk
	vectors []vector
	// rowCount is the number of finished rows in the chunk. The setters' row indexes are relative to it.
	rowCount, capacity int
	// bufferedBytes estimates the bytes that have not been flushed.
	bufferedBytes int
}

// DuckDB flushes by row count, and cannot spill unflushed rows to disk. Without this limit it would run out of memory on
// wide rows or long text.
const maxBufferedBytes = 64 << 20

// Append runs fn with an appender to the named columns of a table, and flushes it.
func (c *Conn) Append(schema, table string, columns []string, fn func(*Appender) error) error {
	a := &Appender{vectors: make([]vector, len(columns)), capacity: int(mapping.VectorSize())}
	defer mapping.AppenderDestroy(&a.handle)
	if err := a.checkState(mapping.AppenderCreate(c.handle, schema, table, &a.handle)); err != nil {
		return err
	}
	types := make([]mapping.LogicalType, len(columns))
	for i, column := range columns {
		if err := a.checkState(mapping.AppenderAddColumn(a.handle, column)); err != nil {
			return err
		}
		types[i] = mapping.AppenderColumnType(a.handle, mapping.IdxT(i))
		defer mapping.DestroyLogicalType(&types[i])
	}
	a.chunk = mapping.CreateDataChunk(types)
	defer mapping.DestroyDataChunk(&a.chunk)
	a.reset()
	if err := fn(a); err != nil {
		return err
	}
	return a.flush()
}

func (a *Appender) flush() error {
	if err := a.sendChunk(); err != nil {
		return err
	}
	a.bufferedBytes = 0
	return a.checkState(mapping.AppenderFlush(a.handle))
}

func (a *Appender) checkState(state mapping.State) error {
	if state == mapping.StateError {
		data := mapping.AppenderErrorData(a.handle)
		defer mapping.DestroyErrorData(&data)
		if mapping.ErrorDataErrorType(data) == mapping.ErrorTypeOutOfMemory {
			return Error(OutOfMemory + " Error: " + mapping.ErrorDataMessage(data))
		}
		message := mapping.ErrorDataMessage(data)
		if strings.Contains(message, corruptionText) {
			return Error(Corruption + " Error: " + message)
		}
		return Error(message)
	}
	return nil
}

func (a *Appender) reset() {
	mapping.DataChunkReset(a.chunk)
	for i := range a.vectors {
		handle := mapping.DataChunkGetVector(a.chunk, mapping.IdxT(i))
		mapping.VectorEnsureValidityWritable(handle)
		a.vectors[i] = newVector(handle)
		for word := range a.capacity / 64 {
			*getElement[uint64](a.vectors[i].validity, word) = 0
		}
	}
	a.rowCount = 0
}

func (a *Appender) sendChunk() error {
	mapping.DataChunkSetSize(a.chunk, mapping.IdxT(a.rowCount))
	err := a.checkState(mapping.AppendDataChunk(a.handle, a.chunk))
	a.reset()
	return err
}

// GetAvailableRows returns how many rows can be set before Advance.
func (a *Appender) GetAvailableRows() int { return a.capacity - a.rowCount }

// Advance finishes that many rows.
func (a *Appender) Advance(count int) error {
	a.rowCount += count
	a.bufferedBytes += count * len(a.vectors) * int(unsafe.Sizeof(duckString{}))
	switch {
	case a.bufferedBytes > maxBufferedBytes:
		return a.flush()
	case a.GetAvailableRows() == 0:
		return a.sendChunk()
	}
	return nil
}

func (a *Appender) markValid(column, row int) (vector, int) {
	v, row := a.vectors[column], a.rowCount+row
	*getElement[uint64](v.validity, row/64) |= 1 << (row % 64)
	return v, row
}

// SetTime sets a value of a timestamp column.
func (a *Appender) SetTime(column, row int, at time.Time) {
	v, row := a.markValid(column, row)
	*getElement[int64](v.data, row) = at.UnixMicro()
}

// Set sets a value from text whose kind fits the column's type.
func (a *Appender) Set(column, row int, as rows.Type, text []byte) (err error) {
	v, row := a.markValid(column, row)
	switch as {
	case rows.BooleanType:
		*getElement[bool](v.data, row) = string(text) == "true"
	case rows.IntegerType:
		*getElement[int64](v.data, row), err = strconv.ParseInt(string(text), 10, 64)
	case rows.DoubleType:
		*getElement[float64](v.data, row), err = strconv.ParseFloat(string(text), 64)
	case rows.DateType:
		at, _ := rows.ParseTime(text)
		*getElement[int32](v.data, row) = int32(at.Unix() / secondsPerDay)
	case rows.TimestampType:
		at, _ := rows.ParseTime(text)
		*getElement[int64](v.data, row) = at.UnixMicro()
	default:
		v.setText(row, text)
		a.bufferedBytes += len(text)
	}
	return err
}
