package intl

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"croft/internal/apierror"
)

// options parses a constructor's options, and records their resolved values and the first error. As in JavaScript, unknown
// option names are ignored.
type options struct {
	class, language string
	given, resolved map[string]any
	err             error
}

func (r Request) parseOptions() (localeName string, o *options, err error) {
	name, canonical, err := MatchLocale(r.Locale)
	if err != nil {
		return "", nil, err
	}
	o = &options{class: r.Class, language: getLanguage(name), resolved: map[string]any{"locale": canonical}}
	if json.Unmarshal([]byte(r.Options), &o.given) != nil {
		return "", nil, apierror.Invalid("the options of Intl.%s must be an object", r.Class)
	}
	return name, o, nil
}

func (o *options) setError(format string, args ...any) {
	if o.err == nil {
		o.err = apierror.Invalid("Intl.%s: %s", o.class, fmt.Sprintf(format, args...))
	}
}

// readString is an option as JavaScript's String writes it, or "" if it is not given.
func (o *options) readString(name string) string {
	value, given := o.given[name]
	switch {
	case !given:
		return ""
	case value == nil:
		return "null"
	case value == "":
		return `""`
	}
	return fmt.Sprint(value)
}

// readEnum reads an option whose default is the first of values. An empty value is not recorded.
func (o *options) readEnum(name string, values ...string) string {
	value := o.readString(name)
	if value != "" && !slices.Contains(values, value) {
		o.setError("%s cannot be %.40q; the supported values are %s", name, value, strings.TrimPrefix(strings.Join(values, ", "), ", "))
		value = ""
	}
	if value == "" {
		value = values[0]
	}
	if value != "" {
		o.resolved[name] = value
	}
	return value
}

// readBoolean returns "true" or "false" by JavaScript truthiness, or "" if the option is not given.
func (o *options) readBoolean(name string) string {
	value, given := o.given[name]
	if !given {
		return ""
	}
	return strconv.FormatBool(value != nil && value != false && value != "" && value != 0.0)
}

const unset = -1

// readInteger gives unset for an option that is not given.
func (o *options) readInteger(name string, low, high int) int {
	text := o.readString(name)
	if text == "" {
		return unset
	}
	value, err := strconv.ParseFloat(text, 64)
	if inRange := value >= float64(low) && value <= float64(high); err != nil || !inRange {
		o.setError("%s must be from %d to %d, not %.40s", name, low, high, text)
		return unset
	}
	return int(value)
}

// rejectUnsupported rejects a standard option that is not implemented.
func (o *options) rejectUnsupported(name, alternative string) {
	if o.readString(name) != "" {
		o.setError("%s is not supported; %s", name, alternative)
	}
}
