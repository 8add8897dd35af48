package schemaform

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"croft/internal/schema"
)

// localTimeLayout is the format of a datetime-local input. Browsers may omit the seconds.
const localTimeLayout = "2006-01-02T15:04:05"

// formatInputValues converts value to the values of the field's inputs.
func (f *Field) formatInputValues(value gjson.Result) (entered []string) {
	if !value.Exists() || value.Type == gjson.Null {
		return nil
	}
	switch f.control {
	case groupControl, rowsControl:
		return nil
	case choiceControl:
		return []string{newOption(value).Value}
	case checkboxesControl:
		for _, item := range value.Array() {
			entered = append(entered, newOption(item).Value)
		}
		return entered
	case linesControl:
		for _, item := range value.Array() {
			entered = append(entered, item.String())
		}
		return []string{strings.Join(entered, "\n")}
	case textControl:
		if parsed, err := time.Parse(time.RFC3339, value.Str); err == nil && f.getFormat() == "date-time" {
			return []string{parsed.UTC().Format(localTimeLayout)}
		}
		return []string{value.String()}
	case anyControl:
		if value.Type == gjson.String && !json.Valid([]byte(value.Str)) {
			return []string{value.Str}
		}
	case numberControl, jsonControl:
	}
	return []string{strings.TrimSpace(value.Get("@pretty").Raw)}
}

func (f *Field) getFormat() string { return f.schema.Get("format").Str }

// getText returns the entered text, trimmed and with CRLF converted to LF.
func (f *Field) getText() string {
	return strings.TrimSpace(strings.ReplaceAll(strings.Join(f.entered, "\n"), "\r\n", "\n"))
}

// iterateFields yields the field and everything inside it.
func (f *Field) iterateFields(yield func(*Field) bool) { f.walkFields(yield) }

func (f *Field) walkFields(yield func(*Field) bool) bool {
	return yield(f) && !slices.ContainsFunc(f.Children, func(child *Field) bool { return !child.walkFields(yield) })
}

func (f *Field) containsField(matches func(*Field) bool) bool {
	return !f.walkFields(func(inner *Field) bool { return !matches(inner) })
}

func (f *Field) isOptional() bool { return !f.required || f.nullable }

func hasError(f *Field) bool { return f.errorMessage != "" }

func isChanged(f *Field) bool {
	return f.getText() != "" && f.getText() != strings.TrimSpace(strings.Join(f.initial, "\n"))
}

// readValue returns the field's value as JSON, or "" to omit it. It sets errorMessage if the value is invalid.
func (f *Field) readValue(zone *time.Location) string {
	value := f.parseValue(zone)
	if f.isOptional() && f.containsField(hasError) && !f.containsField(isChanged) { // an optional group with no input
		for inner := range f.iterateFields {
			inner.errorMessage = ""
		}
		value = ""
	}
	if value == "" && f.required && !f.containsField(hasError) {
		value = f.getEmptyValue()
	}
	if value != "" && value != "null" && !f.containsField(hasError) {
		f.errorMessage = describeViolation(f.schema, value)
	}
	return value
}

// getEmptyValue returns the JSON value of a required field without input, or sets errorMessage.
func (f *Field) getEmptyValue() string {
	switch {
	case f.nullable:
		return "null"
	case f.control == groupControl:
		return "{}"
	case f.control == checkboxesControl || f.control == linesControl || f.control == rowsControl:
		return "[]"
	case f.control == textControl && slices.Equal(f.initial, []string{""}):
		return `""`
	case f.control == choiceControl:
		f.errorMessage = "Choose one."
	default:
		f.errorMessage = "Fill this in."
	}
	return ""
}

func (f *Field) parseValue(zone *time.Location) (value string) {
	var parts []string
	switch f.control {
	case groupControl, rowsControl:
		return f.parseChildren(zone)
	case choiceControl, checkboxesControl:
		for _, option := range f.Options {
			if slices.Contains(f.entered, option.Value) {
				parts = append(parts, option.json)
			}
		}
		if f.control == choiceControl && len(parts) > 0 {
			return parts[0]
		}
	case linesControl:
		for line := range strings.Lines(f.getText()) {
			if line = strings.TrimSpace(line); line == "" {
				continue
			}
			item, errorMessage := parseScalar(f.item, line, zone)
			if errorMessage == "" {
				errorMessage = describeViolation(f.item, item)
			}
			if parts = append(parts, item); errorMessage != "" {
				f.errorMessage = fmt.Sprintf("“%.60s”: %s", line, errorMessage)
				return ""
			}
		}
	case textControl, numberControl:
		if f.getText() != "" {
			value, f.errorMessage = parseScalar(f.schema, f.getText(), zone)
		}
		return value
	case anyControl, jsonControl:
		return f.parseJSON()
	}
	if parts == nil && f.initial == nil {
		return ""
	}
	return joinEnclosed("[", parts, "]", f.control != choiceControl)
}

func (f *Field) parseChildren(zone *time.Location) string {
	var parts []string
	for _, child := range f.Children {
		switch value := child.readValue(zone); {
		case value == "":
		case f.control == groupControl:
			parts = append(parts, quoteJSON(child.Key)+":"+value)
		default:
			parts = append(parts, value)
		}
	}
	if f.control == rowsControl {
		return joinEnclosed("[", parts, "]", false)
	}
	if f.isOptional() && !f.containsField(func(inner *Field) bool { return inner.getText() != "" }) {
		return ""
	}
	return joinEnclosed("{", parts, "}", false)
}

func joinEnclosed(open string, parts []string, closing string, evenIfEmpty bool) string {
	if parts == nil && !evenIfEmpty {
		return ""
	}
	return open + strings.Join(parts, ",") + closing
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // strings always encode
	return string(quoted)
}

func (f *Field) parseJSON() string {
	text := f.getText()
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	switch {
	case text == "" || err == nil:
		return text
	case f.control == anyControl && text[0] != '{' && text[0] != '[':
		return quoteJSON(text)
	}
	f.errorMessage = fmt.Sprintf("This is not JSON: %v.", err)
	return ""
}

var decimalPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

func parseScalar(fieldSchema gjson.Result, text string, zone *time.Location) (value, errorMessage string) {
	if getSchemaType(fieldSchema) != "string" {
		number, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil || !decimalPattern.MatchString(text):
			return "", "Enter a number such as 1200 or 12.5."
		case json.Valid([]byte(text)):
			return text, ""
		}
		return strconv.FormatFloat(number, 'f', -1, 64), ""
	}
	if fieldSchema.Get("format").Str == "date-time" {
		for _, layout := range []string{localTimeLayout, strings.TrimSuffix(localTimeLayout, ":05")} {
			if parsed, err := time.ParseInLocation(layout, text, zone); err == nil {
				return quoteJSON(parsed.Format(time.RFC3339)), ""
			}
		}
	}
	return quoteJSON(text), ""
}

// keywordMessages holds the error message for each schema keyword. {} is replaced by the keyword's value.
var keywordMessages = []struct{ keyword, message string }{
	{"type", "Enter a value of the type {}."},
	{"minimum", "Enter {} or more."},
	{"maximum", "Enter {} or less."},
	{"exclusiveMinimum", "Enter more than {}."},
	{"exclusiveMaximum", "Enter less than {}."},
	{"multipleOf", "Enter a multiple of {}."},
	{"minLength", "Use at least {} characters."},
	{"maxLength", "Use at most {} characters."},
	{"format", "Enter a valid {}."},
	{"pattern", "This must match the pattern {}."},
	{"minItems", "Give at least {}."},
	{"maxItems", "Give at most {}."},
	{"uniqueItems", "Give each only once."},
}

var messageSimplifier = strings.NewReplacer("a value of the type integer", "a whole number", "valid email", "valid email address", "valid uri", "whole URL")

// describeViolation returns the message for the first top-level keyword of fieldSchema that value violates, or "".
func describeViolation(fieldSchema gjson.Result, value string) string {
	for _, rule := range keywordMessages {
		limit := fieldSchema.Get(rule.keyword)
		keywordSchema := json.RawMessage(`{"` + rule.keyword + `":` + limit.Raw + `}`)
		if limit.Exists() && schema.Check(keywordSchema) == nil && schema.Validate(keywordSchema, json.RawMessage(value)) != nil {
			return messageSimplifier.Replace(strings.Replace(rule.message, "{}", limit.String(), 1))
		}
	}
	return ""
}
