// Package compactjson encodes JSON with only the escapes that RFC 8259 requires, so that
// the size of the text is close to the UTF-8 size of its strings.
package compactjson

import (
	"bytes"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// Marshal is json.Marshal without HTML escaping. It also removes optional escapes from
// json.RawMessage values and from the output of MarshalJSON methods. Numbers keep their digits.
func Marshal(value any) (json.RawMessage, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	encoded := bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	if !bytes.Contains(encoded, []byte(`\u`)) {
		return encoded, nil
	}
	return jsontext.AppendFormat(nil, encoded, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
