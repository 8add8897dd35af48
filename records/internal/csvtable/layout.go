// Package csvtable reads CSV files as people and spreadsheets save them. It detects the header, and each column's number or
// date format. An ambiguous file is an error. It uses no database.
package csvtable

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"

	"croft/internal/apierror"
)

// Layout is the structure of a file, as detected from its first lines.
type Layout struct {
	Delimiter rune
	Header    []string
	// Width is larger than the header, to allow for rows with trailing delimiters.
	Width int
}

const (
	sampleBytes   = 1 << 20
	sampleRecords = 200
)

// record is a line of the sample that is not blank.
type record struct {
	cells []string
	// extent is the position after the last cell that has something in it.
	extent, filledCount int
	line, end           int
	afterBlank          bool
	// hasSpaceAfterDelimiter means that a space follows a delimiter, as in prose.
	hasSpaceAfterDelimiter bool
}

// ExtractBody detects the layout of UTF-8 text, and writes the rows below the header to body. They get LF line endings,
// and keep their line numbers.
func ExtractBody(text io.Reader, body io.Writer) (Layout, error) {
	in := bufio.NewReaderSize(&lineEndingNormalizer{in: text}, sampleBytes)
	sample, err := in.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return Layout{}, err
	}
	layout := Layout{Delimiter: detectDelimiter(sample)}
	records := parseSample(sample, layout.Delimiter)
	if len(records) == 0 {
		return layout, apierror.Invalid("the file is empty")
	}
	// Where cells are separated by semicolons, a spreadsheet leaves the commas of a single column unquoted.
	if whole := parseSample(sample, ';'); layout.Delimiter == ',' && isColumnWithCommas(whole) {
		layout.Delimiter, records = ';', whole
	}
	header, err := findHeader(records, layout.Delimiter)
	if err != nil {
		return layout, err
	}
	layout.Header = header.cells
	for _, r := range records {
		layout.Width = max(layout.Width, len(r.cells)+1)
	}
	if layout.Width > maxWidth {
		return layout, apierror.Limit("the file has %d columns; the limit is 1,000", layout.Width-1)
	}
	blankLines := bytes.Repeat([]byte("\n"), bytes.Count(sample[:header.end], []byte("\n")))
	_, _ = in.Discard(header.end) // it has been peeked at
	_, err = io.Copy(body, io.MultiReader(bytes.NewReader(blankLines), in, strings.NewReader("\n"+endMarker+"\n")))
	return layout, err
}

// endMarker is written after the last row. After an unclosed quote DuckDB silently drops the rest of the file, which only
// the missing marker reveals.
const endMarker = "\uffffend"

// maxWidth allows for empty columns beside the 1,000 that a stream can have.
const maxWidth = 2000

// lineEndingNormalizer turns CRLF and CR into LF.
type lineEndingNormalizer struct {
	in      io.Reader
	afterCR bool
}

func (l *lineEndingNormalizer) Read(buffer []byte) (int, error) {
	n, err := l.in.Read(buffer)
	kept := buffer[:0]
	for _, c := range buffer[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !l.afterCR {
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}

// markdownFence starts and ends a block in Markdown.
const markdownFence = "```"

// delimiterHint is the line that tells Excel the delimiter.
var delimiterHint = regexp.MustCompile(`^"?sep=([,;\t|])`)

// detectDelimiter returns the delimiter that splits the most lines evenly. The comma loses a tie, since it also occurs in
// numbers and prose.
func detectDelimiter(sample []byte) rune {
	if hint := delimiterHint.FindSubmatch(sample); hint != nil {
		return rune(hint[1][0])
	}
	best, bestLines, bestCells := ',', 0, 0
	for _, delimiter := range "\t;|," {
		records := parseSample(sample, delimiter)
		cells, lines := findMostFrequent(records, func(r record) int { return len(r.cells) })
		split := 0
		for _, r := range records {
			if len(r.cells) > 1 {
				split++
			}
		}
		// A delimiter that splits few lines, and not the first line, is only text in a single column.
		if lines == 0 || split*2 <= len(records) && len(records[0].cells) == 1 && delimiter != ',' {
			continue
		}
		if split > bestLines || split == bestLines && cells > bestCells && lines == split {
			best, bestLines, bestCells = delimiter, split, cells
		}
	}
	return best
}

// findMostFrequent returns the most frequent result of measure above 1, and its count. The larger value wins a tie.
func findMostFrequent(records []record, measure func(record) int) (value, count int) {
	counts := map[int]int{}
	for _, r := range records {
		if m := measure(r); m > 1 {
			if counts[m]++; counts[m] > count || counts[m] == count && m > value {
				value, count = m, counts[m]
			}
		}
	}
	return value, count
}

func parseSample(sample []byte, delimiter rune) (records []record) {
	reader := csv.NewReader(bytes.NewReader(sample))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, -1, true
	reader.TrimLeadingSpace = delimiter != '\t'
	for lastEnd := 0; len(records) < sampleRecords; {
		start := int(reader.InputOffset())
		cells, err := reader.Read()
		if err != nil {
			break
		}
		r := record{cells: cells, end: int(reader.InputOffset()), afterBlank: start > lastEnd || sample[start] == '\n'}
		r.line, _ = reader.FieldPos(0)
		r.hasSpaceAfterDelimiter = bytes.Contains(sample[start:r.end], []byte{byte(delimiter), ' '})
		for i, cell := range cells {
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				r.extent, r.filledCount = i+1, r.filledCount+1
			}
		}
		if r.filledCount > 0 && !delimiterHint.Match(sample[start:]) && !strings.HasPrefix(cells[0], markdownFence) {
			records, lastEnd = append(records, r), r.end
		}
	}
	return records
}
