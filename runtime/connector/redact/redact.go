// Package redact removes secrets, in their common encodings, from provider responses. It stores nothing.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"croft/internal/compactjson"
)

const (
	// Placeholder replaces each secret.
	Placeholder = "[redacted]"
	// A secret shorter than minSecretLength is not redacted, because it would mostly match ordinary text.
	minSecretLength = 6
)

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// Redactor removes a set of secrets. The zero value removes none.
type Redactor struct {
	// encodings are sorted longest first, so that a secret that contains another is removed completely.
	encodings [][]byte
}

// With returns a redactor that also removes these secrets.
func (r Redactor) With(secrets ...string) Redactor {
	all := slices.Clone(r.encodings)
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			for _, encoded := range listEncodings(secret) {
				all = append(all, []byte(encoded))
			}
		}
	}
	slices.SortFunc(all, func(a, b []byte) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return bytes.Compare(a, b)
	})
	return Redactor{slices.CompactFunc(all, bytes.Equal)}
}

func listEncodings(secret string) []string {
	quoted, _ := json.Marshal(secret)
	inJSON, inHex := string(quoted[1:len(quoted)-1]), hex.EncodeToString([]byte(secret))
	all := []string{
		secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret),
		html.EscapeString(secret), inHex, strings.ToUpper(inHex),
	}
	inQuery := url.QueryEscape(secret)
	for _, escaped := range []string{inQuery, strings.ReplaceAll(inQuery, "+", "%20"), strings.ReplaceAll(inQuery, "%2F", "/"), url.PathEscape(secret)} {
		all = append(all, escaped, percentEscape.ReplaceAllStringFunc(escaped, strings.ToLower))
	}
	// In longer base64 text, a secret starts at one of three byte offsets. Keep only the characters that depend on the secret
	// alone.
	for offset := range 3 {
		for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			encoded := alphabet.EncodeToString(append(make([]byte, offset), secret...))
			all = append(all, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	return all
}

func (r Redactor) occursIn(text []byte) bool {
	return slices.ContainsFunc(r.encodings, func(encoded []byte) bool { return bytes.Contains(text, encoded) })
}

// Bytes returns text without the secrets. It does not copy text that contains none.
func (r Redactor) Bytes(text []byte) []byte { return r.redactBeforeTail(text, 0) }

// redactBeforeTail removes the secrets that start before the last tail bytes of text.
func (r Redactor) redactBeforeTail(text []byte, tail int) []byte {
	for _, encoded := range r.encodings {
		end := max(0, min(len(text), len(text)-tail+len(encoded)-1))
		if bytes.Contains(text[:end], encoded) {
			text = append(bytes.ReplaceAll(text[:end], encoded, []byte(Placeholder)), text[end:]...)
		}
	}
	return text
}

// Text is Bytes for a string.
func (r Redactor) Text(text string) string { return string(r.Bytes([]byte(text))) }

// JSON is Bytes for valid JSON, however its strings are escaped. The result is valid too.
func (r Redactor) JSON(text []byte) []byte {
	if len(r.encodings) == 0 || bytes.IndexByte(text, '\\') < 0 && !r.occursIn(text) {
		return text
	}
	// Escapes only lengthen a secret, so most tokens are too short to contain one, and most texts need no copy.
	minLength := len(r.encodings[len(r.encodings)-1])
	var redacted []byte
	copied := 0
	for start, end := 0, 0; start < len(text); start = end {
		if end = start + getTokenLength(text[start:]); end-start < minLength {
			continue
		}
		if plain := unquote(text[start:end]); r.occursIn(plain) {
			token, _ := compactjson.Marshal(string(r.Bytes(plain)))
			redacted, copied = append(append(redacted, text[copied:start]...), token...), end
		}
	}
	if redacted == nil {
		return text
	}
	return append(redacted, text[copied:]...)
}

// getTokenLength returns the length of the JSON string or number at the start of text, or 1 for anything else.
func getTokenLength(text []byte) int {
	switch first := text[0]; {
	case first == '-' || '0' <= first && first <= '9':
		return len(text) - len(bytes.TrimLeft(text, "0123456789+-.eE"))
	case first != '"':
		return 1
	}
	end := 1
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return min(end+1, len(text))
}

func unquote(token []byte) []byte {
	if bytes.IndexByte(token, '\\') < 0 {
		return bytes.Trim(token, `"`)
	}
	var unescaped string
	_ = json.Unmarshal(token, &unescaped)
	return []byte(unescaped)
}
