package csvtext

import (
	"bytes"

	"croft/internal/apierror"
)

// splitRecords splits text with LF line endings into cells, and calls handleRecord for each record. It allows a quote
// inside an unquoted cell (5" disk) and spaces around a quoted one. encoding/csv allows the first only with LazyQuotes,
// under which an unmatched quote silently consumes the following lines.
func splitRecords(text []byte, delimiter byte, handleRecord func(line int, cells [][]byte) error) error {
	terminators := string([]byte{delimiter, '\n'})
	var cells [][]byte
	for line := 1; len(text) > 0; line++ {
		first := line
		for cells = cells[:0]; ; {
			cell, rest, quoted, closed := cutQuotedCell(bytes.TrimLeft(text, " "))
			if !quoted {
				rest = text
			}
			end := bytes.IndexAny(rest, terminators)
			if end < 0 {
				end = len(rest)
			}
			if !quoted {
				cell = rest[:end]
			} else if !closed || len(bytes.TrimSpace(rest[:end])) > 0 {
				return apierror.Invalid("line %d opens a double quote that is not closed at the end of its cell", line).
					WithHint(`Close it. Inside a quoted value, write a quote as "".`)
			}
			line += bytes.Count(cell, []byte("\n"))
			cells, text = append(cells, cell), rest[min(end+1, len(rest)):]
			if end == len(rest) || rest[end] == '\n' {
				break
			}
		}
		if err := handleRecord(first, cells); err != nil {
			return err
		}
	}
	return nil
}

func cutQuotedCell(text []byte) (cell, rest []byte, quoted, closed bool) {
	quote := []byte(`"`)
	for rest, quoted = bytes.CutPrefix(text, quote); quoted; cell = append(cell, '"') {
		var part []byte
		var doubled bool
		part, rest, closed = bytes.Cut(rest, quote)
		cell = append(cell, part...)
		if rest, doubled = bytes.CutPrefix(rest, quote); !doubled {
			break
		}
	}
	return cell, rest, quoted, closed
}
