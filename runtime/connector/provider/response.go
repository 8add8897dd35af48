package provider

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"croft/assets/file"
)

// Response is a provider's HTTP response.
type Response struct {
	Status int
	Header http.Header
	// URL is the final URL after redirects.
	URL  *url.URL
	Body []byte
	// File holds the body of a download.
	File *file.Handle

	mayHaveWritten bool
	object         Args
}

var byteOrderMark = []byte("\ufeff")

// Succeeded reports whether the status is 2xx.
func (r *Response) Succeeded() bool { return r.Status/100 == 2 }

// Object returns the fields of a JSON object body, or no fields for any other body.
func (r *Response) Object() Args {
	if r.object == nil {
		r.object = ParseObject(bytes.TrimPrefix(r.Body, byteOrderMark))
	}
	return r.object
}

// Headers returns the header fields under lower-case names.
func (r *Response) Headers() map[string]string { return flattenHeader(r.Header) }

func flattenHeader(header http.Header) map[string]string {
	flat := make(map[string]string, len(header))
	for name, values := range header {
		flat[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return flat
}

// Text returns the body as text.
func (r *Response) Text() string { return DecodeText(r.Body, r.Header.Get("Content-Type")) }

// DecodeText decodes content with the charset that it or contentType declares.
func DecodeText(content []byte, contentType string) string {
	// DetermineEncoding inspects only the first kilobyte, so it misreads UTF-8 whose first non-ASCII character comes later.
	if encoding, _, declared := charset.DetermineEncoding(content, contentType); declared || !utf8.Valid(content) {
		content, _ = encoding.NewDecoder().Bytes(content)
	}
	return string(bytes.TrimPrefix(content, byteOrderMark))
}

// IsText reports whether the body can be read as text.
func (r *Response) IsText() bool {
	kind := strings.ToLower(r.Header.Get("Content-Type"))
	return utf8.Valid(r.Body) || strings.HasPrefix(kind, "text/") || strings.Contains(kind, "charset=") ||
		strings.Contains(kind, "/xml") || strings.Contains(kind, "+xml") || strings.Contains(kind, "json")
}

// Value returns the body parsed if it is JSON, else as text; nil if it is empty.
func (r *Response) Value() any {
	if len(r.Body) == 0 {
		return nil
	}
	content := bytes.TrimSpace(r.Body)
	if !utf8.Valid(content) || bytes.HasPrefix(content, byteOrderMark) {
		content = bytes.TrimSpace([]byte(r.Text()))
	}
	if json.Valid(content) && (content[0] == '{' || content[0] == '[' || strings.Contains(r.Header.Get("Content-Type"), "json")) {
		return json.RawMessage(content)
	}
	return r.Text()
}

// validateMediaType returns contentType if it is valid, and otherwise "".
func validateMediaType(contentType string) string {
	if kind, _, err := mime.ParseMediaType(contentType); err != nil || !strings.Contains(kind, "/") || len(contentType) > 200 {
		return ""
	}
	return contentType
}
