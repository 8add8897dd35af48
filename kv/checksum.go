package kv

import (
	"encoding/binary"
	"hash/crc32"
)

// A stored value starts with two CRC-32C checksums: of the table's name and the key, and of the encoded row.
// They are separate so that a lookup can verify an adjacent key without reading its row.
const (
	checksumSize  = crc32.Size
	rowHeaderSize = 2 * checksumSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func computeTableSeed(tableName []byte) uint32 { return crc32.Checksum(tableName, castagnoli) }

func addChecksums(tableSeed uint32, key, encodedRow []byte) []byte {
	stored := make([]byte, 0, rowHeaderSize+len(encodedRow))
	stored = binary.BigEndian.AppendUint32(stored, crc32.Update(tableSeed, castagnoli, key))
	stored = binary.BigEndian.AppendUint32(stored, crc32.Checksum(encodedRow, castagnoli))
	return append(stored, encodedRow...)
}

func isKeyIntact(tableSeed uint32, key, stored []byte) bool {
	return len(stored) >= rowHeaderSize && binary.BigEndian.Uint32(stored) == crc32.Update(tableSeed, castagnoli, key)
}

func isValueIntact(stored []byte) bool {
	return len(stored) >= rowHeaderSize && binary.BigEndian.Uint32(stored[checksumSize:]) == crc32.Checksum(stored[rowHeaderSize:], castagnoli)
}
