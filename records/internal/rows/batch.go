package rows

import (
	"encoding/binary"

	"croft/internal/apierror"
)

const maxNameBytes = 4096

// Batch holds rows column by column. Each value is kept as it was spelled, so
// that it can be stored under whatever type its column has come to have.
type Batch struct {
	Count   int      `cbor:"Count"`
	Columns []Column `cbor:"Columns"`
	// Cells has, for each column, the row, length and text of each value that is not null.
	Cells [][]byte `cbor:"Cells"`
	// Samples has, for each column, the first value of each kind in row order. It is not stored.
	Samples [][]Sample `cbor:"-"`
}

// Cursor reads one column of a batch.
type Cursor []byte

// Next returns the next value, if its row is before end.
func (c *Cursor) Next(end int) (row int, text []byte, ok bool) {
	at, n := binary.Uvarint(*c)
	if n <= 0 || int(at) >= end {
		return 0, nil, false
	}
	length, m := binary.Uvarint((*c)[n:])
	rest := (*c)[n+m:]
	*c = rest[length:]
	return int(at), rest[:length], true
}

// Builder makes batches a row at a time. Its zero value is ready to use.
type Builder struct {
	batch Batch
	// takenRowCount is the number of rows in earlier batches, and size is the number of bytes in this one.
	takenRowCount, size int
	indexesByName       map[string]int
	indexesByFoldedName map[string]int
	// lastSetRows holds, for each column, the number of the last row that set it.
	lastSetRows []int
}

// GetRowNumber returns the number of the row being built, from 1.
func (b *Builder) GetRowNumber() int { return b.takenRowCount + b.batch.Count + 1 }

// GetSize returns the number of bytes that the next TakeBatch would return.
func (b *Builder) GetSize() int { return b.size }

// GetOrAddColumn returns the index of the column with this name, and adds it if necessary.
func (b *Builder) GetOrAddColumn(name []byte) (int, error) {
	if index, known := b.indexesByName[string(name)]; known {
		return index, nil
	}
	if len(name) > maxNameBytes {
		return 0, apierror.Limit("row %d: the name %.40q… exceeds the limit of %d bytes", b.GetRowNumber(), name, maxNameBytes)
	}
	if b.indexesByName == nil {
		b.indexesByName, b.indexesByFoldedName = map[string]int{}, map[string]int{}
	}
	spelling := string(name)
	index, known := b.indexesByFoldedName[FoldCase(spelling)]
	if !known {
		if index = len(b.lastSetRows); index == MaxColumns {
			return 0, newColumnLimitError()
		}
		b.indexesByFoldedName[FoldCase(spelling)] = index
		b.batch.Columns = append(b.batch.Columns, Column{Name: spelling})
		b.batch.Cells = append(b.batch.Cells, nil)
		b.batch.Samples = append(b.batch.Samples, nil)
		b.lastSetRows = append(b.lastSetRows, 0)
	}
	b.indexesByName[spelling] = index
	return index, nil
}

// Set gives a column its value in this row.
func (b *Builder) Set(index int, kind Kinds, text []byte) error {
	column := &b.batch.Columns[index]
	if b.lastSetRows[index] == b.GetRowNumber() {
		return apierror.Invalid("row %d has two values for the field %q; names are matched without regard to case", b.GetRowNumber(), column.Name).
			WithHint("Rename one of the two.")
	}
	b.lastSetRows[index] = b.GetRowNumber()
	if column.Kinds&kind == 0 {
		b.batch.Samples[index] = append(b.batch.Samples[index], NewSample(b.GetRowNumber(), kind, string(text)))
	}
	if column.Kinds |= kind; IsRespelled(kind.Type(), text) {
		column.Kinds |= Respelled
	}
	cells := binary.AppendUvarint(b.batch.Cells[index], uint64(b.batch.Count))
	cells = binary.AppendUvarint(cells, uint64(len(text)))
	b.batch.Cells[index] = append(cells, text...)
	b.size += len(text) + 4
	return nil
}

// EndRow moves on to the next row.
func (b *Builder) EndRow() { b.batch.Count++ }

// TakeBatch returns the rows since the previous call, with all columns so far. The batch is valid until the builder is
// next used.
func (b *Builder) TakeBatch() Batch {
	batch := b.batch
	b.takenRowCount += batch.Count
	b.batch.Count, b.batch.Cells, b.size = 0, make([][]byte, len(batch.Cells)), 0
	return batch
}
