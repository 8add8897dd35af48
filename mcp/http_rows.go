package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	minExtractedBytes = 16 << 10
	rowsPlaceholder   = `["lifted"]`
)

type extractedRowsKey struct{}

// extractRows replaces a request's "rows" argument with a placeholder while the SDK parses the request. The SDK decodes
// the whole body several times and has no option to skip that, which halves the throughput of records_append
// (see BenchmarkAppendThroughMCP in bench). Bodies over largeBodyBytes, which bodyLimiter handles, are not changed.
func extractRows(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength >= minExtractedBytes && r.ContentLength <= largeBodyBytes {
			body := &rowsExtractor{ReadCloser: r.Body, size: r.ContentLength}
			r = r.WithContext(context.WithValue(r.Context(), extractedRowsKey{}, body))
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// rowsExtractor is a request body that yields rowsPlaceholder in place of the rows.
type rowsExtractor struct {
	io.ReadCloser
	size      int64
	rewritten io.Reader
	rows      []byte
}

func (b *rowsExtractor) Read(p []byte) (int, error) {
	if b.rewritten == nil {
		request := make([]byte, b.size)
		if _, err := io.ReadFull(b.ReadCloser, request); err != nil {
			return 0, err
		}
		b.rewritten = bytes.NewReader(b.replaceRows(request))
	}
	return b.rewritten.Read(p)
}

// replaceRows returns malformed JSON unchanged, so that the SDK rejects it.
func (b *rowsExtractor) replaceRows(request []byte) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(request), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return request
		}
		if token.Kind() == '"' && decoder.StackDepth() == 3 && decoder.PeekKind() == '[' && decoder.StackPointer() == "/params/arguments/rows" {
			rows, err := decoder.ReadValue()
			if err != nil {
				return request
			}
			end := int(decoder.InputOffset())
			b.rows = request[end-len(rows) : end]
			return slices.Concat(request[:end-len(rows)], []byte(rowsPlaceholder), request[end:])
		}
	}
}

// restoreRows replaces the placeholder with the rows that extractRows removed.
func (a arguments) restoreRows(ctx context.Context) {
	if body, ok := ctx.Value(extractedRowsKey{}).(*rowsExtractor); ok && body.rows != nil && string(a["rows"]) == rowsPlaceholder {
		a["rows"] = body.rows
	}
}
