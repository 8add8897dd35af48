package webapi

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"croft/internal/apierror"
)

// Decoder is a TextDecoder.
type Decoder struct {
	Encoding string

	transformer      transform.Transformer
	keepBOM, started bool
	// pending holds the bytes of an incomplete character.
	pending []byte
}

// NewDecoder returns a decoder. If fatal is set, invalid bytes are an error instead of being replaced.
func NewDecoder(label string, fatal, keepBOM bool) (*Decoder, error) {
	found, err := htmlindex.Get(label)
	if err != nil || found == encoding.Replacement {
		return nil, apierror.Invalid(`the encoding %.40q is not supported; use a WHATWG label such as "utf-8", "utf-16le" or "windows-1252"`, label)
	}
	d := &Decoder{transformer: found.NewDecoder(), keepBOM: keepBOM}
	if d.Encoding, err = htmlindex.Name(found); fatal && d.Encoding != "utf-8" {
		return nil, apierror.Invalid("fatal is supported only for UTF-8")
	} else if fatal {
		d.transformer = encoding.UTF8Validator
	}
	return d, err
}

// Decode buffers an incomplete character for the next call if more is set.
func (d *Decoder) Decode(bytes []byte, more bool) (string, error) {
	source := slices.Concat(d.pending, bytes)
	decoded := make([]byte, 3*len(source)) // each byte decodes to at most three bytes
	written, read, err := d.transformer.Transform(decoded, source, !more)
	text := string(decoded[:written])
	if !d.started && !d.keepBOM {
		text = strings.TrimPrefix(text, "\ufeff")
	}
	d.pending, d.started = source[read:], d.started || written > 0
	failed := err != nil && !errors.Is(err, transform.ErrShortSrc)
	if failed || !more {
		d.pending, d.started = nil, false
		d.transformer.Reset()
	}
	if failed {
		return "", apierror.Invalid("the bytes are not valid %s", d.Encoding)
	}
	return text, nil
}

// Btoa writes Latin-1 text as base64.
func Btoa(text string) (string, error) {
	bytes, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
	if err != nil {
		return "", apierror.Invalid("btoa takes only Latin-1 text").WithHint("For UTF-8, use new TextEncoder().encode(text).toBase64().")
	}
	return base64.StdEncoding.EncodeToString(bytes), nil
}

var withoutSpace = strings.NewReplacer(" ", "", "\t", "", "\n", "", "\f", "", "\r", "").Replace

// Atob reads base64, with or without padding, as Latin-1 text.
func Atob(text string) (string, error) {
	format := base64.RawStdEncoding
	if text = withoutSpace(text); len(text)%4 == 0 {
		format = base64.StdEncoding
	}
	bytes, err := format.DecodeString(text)
	if err != nil {
		return "", apierror.Invalid("the text is not base64").WithHint(`For base64url, use Uint8Array.fromBase64(text, { alphabet: "base64url" }).`)
	}
	return charmap.ISO8859_1.NewDecoder().String(string(bytes))
}
