package rows

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"croft/internal/apierror"
	"croft/internal/limits"
)

// The limits of one append.
const (
	MaxAppendRows  = 100_000
	MaxAppendBytes = 32 * limits.MB
)

// The builder detects duplicate names itself. An unpaired surrogate, as in text cut inside an emoji, must not reject a
// row.
var lenientOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// ParseJSON reads an array of flat objects.
func ParseJSON(text []byte) (Batch, error) {
	if len(text) > MaxAppendBytes {
		return Batch{}, newAppendLimitError("32 MB")
	}
	var r ObjectReader
	r.decoder.Reset(bytes.NewBuffer(text), lenientOptions...)
	if start, err := r.decoder.ReadToken(); err != nil || start.Kind() != '[' {
		return Batch{}, apierror.Invalid(`rows must be a list of objects, such as [{"item": "tea", "qty": 2}]`)
	}
	for r.decoder.PeekKind() != ']' {
		if r.GetRowNumber() > MaxAppendRows {
			return Batch{}, newAppendLimitError("100,000 rows")
		}
		if err := r.readObject(); err != nil {
			return Batch{}, err
		}
	}
	_, _ = r.decoder.ReadToken() // the bracket that was peeked at
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return Batch{}, apierror.Invalid("rows must be one JSON list, with nothing after it")
	}
	return r.TakeBatch(), nil
}

func newAppendLimitError(limit string) error {
	return apierror.Limit("this append exceeds the limit of %s", limit).WithHint("Send the rows in several appends.")
}

// ObjectReader is a Builder that also takes rows as JSON objects.
type ObjectReader struct {
	Builder
	decoder  jsontext.Decoder
	unquoted []byte
}

// AddObject adds a row.
func (r *ObjectReader) AddObject(text []byte) error {
	r.decoder.Reset(bytes.NewBuffer(text), lenientOptions...)
	return r.readObject()
}

func (r *ObjectReader) readObject() error {
	start, err := r.decoder.ReadToken()
	if err != nil {
		return r.newSyntaxError(err)
	}
	if start.Kind() != '{' {
		return apierror.Invalid(`row %d is not an object such as {"item": "tea", "qty": 2}`, r.GetRowNumber())
	}
	for r.decoder.PeekKind() != '}' {
		if err := r.readField(); err != nil {
			return err
		}
	}
	_, _ = r.decoder.ReadToken() // the brace that was peeked at
	r.EndRow()
	return nil
}

func (r *ObjectReader) readField() error {
	name, err := r.decoder.ReadValue()
	if err != nil {
		return r.newSyntaxError(err)
	}
	index, err := r.GetOrAddColumn(r.unquote(name))
	if err != nil {
		return err
	}
	if kind := r.decoder.PeekKind(); kind == '{' || kind == '[' {
		return apierror.Invalid("row %d: the field %q holds a nested value, and rows are flat", r.GetRowNumber(), r.batch.Columns[index].Name).
			WithHint("Give each part a field of its own, or store the value as JSON text and query it with ->>.")
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		return r.newSyntaxError(err)
	}
	switch value.Kind() {
	case 'n':
		return nil
	case 't', 'f':
		return r.Set(index, Boolean, value)
	case '"':
		text := r.unquote(value)
		return r.Set(index, ClassifyString(text), text)
	default:
		return r.Set(index, GetNumberKind(value), value)
	}
}

func (r *ObjectReader) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	// The only error left is for what is not Unicode, which it has replaced with U+FFFD.
	r.unquoted, _ = jsontext.AppendUnquote(r.unquoted[:0], quoted)
	return r.unquoted
}

func (r *ObjectReader) newSyntaxError(err error) error {
	return apierror.Invalid("row %d is not valid JSON: %v", r.GetRowNumber(), err)
}
