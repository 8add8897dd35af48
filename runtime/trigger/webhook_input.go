package trigger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"croft/internal/apierror"
	"croft/internal/compactjson"
)

// parseBody returns the run's input and ctx.trigger.raw_body. The input is the parsed JSON or form, else the text, or nothing for an empty body.
func parseBody(contentType string, body []byte) (input json.RawMessage, rawBody string, err error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // an unreadable type is no type
	if mediaType == "multipart/form-data" {
		input, err = parseMultipart(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]), parameters["charset"])
		return input, string(body), err
	}
	if rawBody, err = decodeText("the body", cmp.Or(parameters["charset"], getXMLCharset(body)), body); err != nil {
		return nil, "", err
	}
	text := strings.TrimPrefix(rawBody, "\uFEFF")
	trimmed := []byte(strings.TrimSpace(text))
	isForm := mediaType == "application/x-www-form-urlencoded"
	switch {
	case len(trimmed) == 0:
	// curl -d calls every body a form, and fetch calls every string text.
	case strings.HasSuffix(mediaType, "json") && mediaType != "application/x-ndjson",
		(trimmed[0] == '{' || trimmed[0] == '[') && (isForm || json.Valid(trimmed)):
		if err = json.Unmarshal(trimmed, &input); err != nil {
			err = apierror.Invalid("the body is not valid JSON: %v", err)
		}
	case isForm:
		input, err = parseForm(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))), parameters["charset"])
	default:
		input, err = compactjson.Marshal(text)
	}
	return input, rawBody, err
}

// parseForm decodes the charset after the percent escapes. Browsers declare it in the field _charset_, and PayPal in charset.
func parseForm(body []byte, charset string) (json.RawMessage, error) {
	encoded, err := url.ParseQuery(strings.ReplaceAll(string(body), ";", "%3B"))
	if err != nil {
		return nil, apierror.Invalid("the body is not a valid form: %v", err)
	}
	declared := cmp.Or(encoded.Get("_charset_"), encoded.Get("charset"))
	if _, err := htmlindex.Get(declared); err == nil {
		charset = cmp.Or(charset, declared)
	}
	form := map[string][]string{}
	for encodedName, values := range encoded {
		name, err := decodeText("the name of a form field", charset, []byte(encodedName))
		for i := 0; err == nil && i < len(values); i++ {
			values[i], err = decodeText(fmt.Sprintf("form field %.80q", name), charset, []byte(values[i]))
		}
		if err != nil {
			return nil, err
		}
		form[name] = values
	}
	return encodeForm(form)
}

// encodeForm gives a field that occurs once as its value, and one that repeats as a list.
func encodeForm[T any](form map[string][]T) (json.RawMessage, error) {
	fields := map[string]any{}
	for name, values := range form {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	return compactjson.Marshal(fields)
}

func parseMultipart(reader *multipart.Reader, charset string) (json.RawMessage, error) {
	form := map[string][]any{}
	for {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the form was cut short
			return encodeForm(form)
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, apierror.Invalid("the body is not a valid multipart form: %v", err)
		}
		contentType := part.Header.Get("Content-Type")
		var value any = map[string]any{"filename": part.FileName(), "content_type": contentType, "base64": content}
		if part.FileName() == "" {
			_, parameters, _ := mime.ParseMediaType(contentType) // an unreadable type is no type
			if value, err = decodeText(fmt.Sprintf("form field %.80q", part.FormName()), cmp.Or(parameters["charset"], charset), content); err != nil {
				return nil, err
			}
		}
		if part.FormName() == "_charset_" { // RFC 7578, section 4.6
			charset = string(content)
		}
		form[part.FormName()] = append(form[part.FormName()], value)
	}
}

// collectHeaders leaves out the standard credentials, which belong to a proxy or a browser session.
func collectHeaders(header http.Header) map[string]string {
	headers := make(map[string]string, len(header))
	for name, values := range header {
		if name != "Authorization" && name != "Proxy-Authorization" && name != "Cookie" {
			headers[strings.ToLower(name)] = strings.Join(values, ", ")
		}
	}
	return headers
}

func getFirstValues(query url.Values) map[string]string {
	first := make(map[string]string, len(query))
	for name := range query {
		first[name] = query.Get(name)
	}
	return first
}
