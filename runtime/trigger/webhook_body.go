package trigger

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/xml"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"croft/internal/apierror"
	"croft/internal/limits"
)

// decompress undoes a Content-Encoding. The size limit applies to the result.
func decompress(contentEncoding string, body []byte) ([]byte, error) {
	var reader io.Reader
	var err error
	switch strings.ToLower(contentEncoding) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		reader, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		reader, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return nil, apierror.Invalid("Content-Encoding must be gzip, deflate or identity, got %.40q", contentEncoding)
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(reader, limits.Value+1))
	}
	switch {
	case err != nil:
		return nil, apierror.Invalid("the body is not valid %s: %v", contentEncoding, err)
	case len(body) > limits.Value:
		return nil, errBodySize
	}
	return body, nil
}

// decodeText turns bytes in a charset, UTF-8 by default, into text. subject names them in an error.
func decodeText(subject, charset string, encoded []byte) (string, error) {
	charset = cmp.Or(charset, "utf-8")
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return "", apierror.Invalid("%s has the unknown charset %.40q", subject, charset)
	}
	text, err := encoding.NewDecoder().Bytes(encoded)
	// The WHATWG index reads ASCII as windows-1252, in which every byte is valid.
	isInvalidASCII := strings.HasSuffix(strings.ToLower(charset), "ascii") && !bytes.Equal(text, encoded)
	// A decoder writes U+FFFD for invalid bytes, which only valid UTF-8 passes through unchanged.
	if err != nil || isInvalidASCII || bytes.ContainsRune(text, utf8.RuneError) && !bytes.Equal(text, encoded) {
		return "", apierror.Invalid("%s has bytes that are not valid %.40s", subject, charset).
			WithHint("Declare the right charset in Content-Type, or send binary content as a file of a multipart form.")
	}
	return string(text), nil
}

// getXMLCharset returns the encoding in a body's XML declaration, if it has one other than UTF-8.
func getXMLCharset(body []byte) (charset string) {
	if !bytes.HasPrefix(body, []byte("<?xml")) {
		return ""
	}
	decoder := xml.NewDecoder(bytes.NewReader(body))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		charset = label
		return input, nil
	}
	_, _ = decoder.RawToken() // a malformed declaration declares nothing
	return charset
}
