package duck

import (
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

const secondsPerDay = 24 * 60 * 60

// vector is one column of a chunk, laid out as duckdb.h describes.
type vector struct {
	handle         mapping.Vector
	data, validity unsafe.Pointer
}

func newVector(handle mapping.Vector) vector {
	return vector{handle, mapping.VectorGetData(handle), mapping.VectorGetValidity(handle)}
}

func getElement[T any](array unsafe.Pointer, i int) *T {
	var zero T
	return (*T)(unsafe.Add(array, uintptr(i)*unsafe.Sizeof(zero)))
}

func (v vector) isValid(row int) bool {
	return v.validity == nil || *getElement[uint64](v.validity, row/64)&(1<<(row%64)) != 0
}

// duckString is duckdb_string_t: short text is inline, and longer text is behind
// a pointer in the last eight bytes.
type duckString struct {
	length uint32
	inline [12]byte
}

// getText is valid for as long as the chunk is.
func (v vector) getText(row int) []byte {
	s := getElement[duckString](v.data, row)
	if int(s.length) <= len(s.inline) {
		return s.inline[:s.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.inline[4])), s.length)
}

func (v vector) setText(row int, text []byte) {
	s := duckString{length: uint32(len(text))}
	if len(text) > len(s.inline) {
		mapping.VectorAssignStringElementLen(v.handle, mapping.IdxT(row), text)
		return
	}
	copy(s.inline[:], text)
	*getElement[duckString](v.data, row) = s
}
