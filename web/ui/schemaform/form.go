// Package schemaform builds an HTML form from a JSON Schema, and parses the submitted form into a JSON value.
package schemaform

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/tidwall/gjson"

	"croft/internal/apierror"
	"croft/web/request"
	"croft/web/ui"
)

// Form is an HTML form for a value of a JSON Schema. Create one for each request and render Inputs inside a form element. On a
// POST, call ReadValue before rendering it again.
type Form struct {
	schema    gjson.Result
	submitted url.Values
	Root      *Field
	// Decision is the choice field whose options are the submit buttons, or nil.
	Decision   *Field
	fieldCount int
}

// New returns the form for schema; an empty schema accepts any value. submitted is the posted values, or nil on a GET.
func New(schema json.RawMessage, submitted url.Values) *Form {
	f := &Form{schema: gjson.ParseBytes(schema), submitted: submitted}
	f.Root = f.buildField(f.schema, fieldPosition{required: true})
	if f.Root.control == anyControl {
		f.Root.nullable, f.Root.skippable = true, true
	}
	return f
}

const (
	maxButtons = 4
	maxRadios  = 6
)

var (
	approvalNamePattern = regexp.MustCompile(`(?i)^(is)?[ _]?approve[d]?\??$`)
	decisionNamePattern = regexp.MustCompile(`(?i)approv|decision|action|accept|confirm|verdict`)
)

// WithDecisionButtons turns the form's main choice field into its submit buttons, so that one click answers.
func (f *Form) WithDecisionButtons() *Form {
	fields := []*Field{f.Root}
	if f.Root.control == groupControl {
		fields = f.Root.Children
	}
	isShort := func(c *Field) bool {
		return c.control == choiceControl && len(c.Options) > 1 && len(c.Options) <= maxButtons &&
			!slices.ContainsFunc(c.Options, func(o Option) bool { return o.description != "" })
	}
	requiredFields := slices.DeleteFunc(slices.Clone(fields), func(c *Field) bool { return len(fields) > 1 && c.skippable })
	named := slices.DeleteFunc(slices.Clone(fields), func(c *Field) bool { return !isShort(c) || !decisionNamePattern.MatchString(c.Key) })
	switch {
	case len(requiredFields) == 1 && isShort(requiredFields[0]):
		f.Decision = requiredFields[0]
	case len(named) == 1:
		f.Decision = named[0]
	default:
		return f
	}
	if d := f.Decision; approvalNamePattern.MatchString(d.Label) && getSchemaType(d.schema) == "boolean" {
		d.Label = ""
		for i, option := range d.Options {
			d.Options[i].Label = map[string]string{"true": "Approve", "false": "Reject"}[option.json]
		}
	}
	return f
}

// ReadValue returns the submitted value. It returns nil if a field is invalid or a row is being added, and the caller then
// renders the form again. The domain package must still validate the whole value.
func (f *Form) ReadValue(rc *request.Context) json.RawMessage {
	if f.submitted.Has(":add") {
		return nil
	}
	zone, err := time.LoadLocation(f.submitted.Get(":zone"))
	if err != nil {
		rc.Error = apierror.Invalid("the server does not know the time zone %.60q", f.submitted.Get(":zone"))
		return nil
	}
	value := f.Root.readValue(zone)
	if f.Root.containsField(hasError) {
		rc.Error = apierror.Invalid("nothing was sent yet").WithHint("Correct what is marked below.")
		return nil
	}
	return json.RawMessage(value)
}

func (f *Form) hasDateTimeField() bool {
	return f.Root.containsField(func(field *Field) bool { return field.getFormat() == "date-time" })
}

var multilineNamePattern = regexp.MustCompile(`(?i)^$|note|comment|reason|message|body|description|feedback|summary|reply|text|draft|content`)

// isTextarea reports whether the field is typed in a textarea.
func (f *Field) isTextarea() bool {
	if f.control != textControl {
		return f.control != numberControl
	}
	const maxLineLength = 120
	limit := f.schema.Get("maxLength")
	return strings.Contains(f.getText(), "\n") || len(f.getText()) > maxLineLength ||
		f.getFormat() == "" && (limit.Int() > maxLineLength || !limit.Exists() && multilineNamePattern.MatchString(f.Key))
}

func (f *Field) getHint() string {
	formatHint := map[controlKind]string{jsonControl: "As JSON.", anyControl: "Text, or JSON.", linesControl: "One a line."}[f.control]
	return ui.JoinHint(f.Description, formatHint)
}

// buildAttributes returns the input attributes that select the browser's keyboard, picker and validation.
func (f *Field) buildAttributes() templ.Attributes {
	attributes := templ.Attributes{"name": f.Name, "required": !f.skippable && f.control != linesControl}
	if f.errorMessage != "" {
		attributes["aria-invalid"] = "true"
	}
	if example := f.schema.Get("examples.0"); example.Exists() {
		attributes["placeholder"] = example.String()
	}
	switch {
	case f.control == numberControl:
		attributes["type"], attributes["step"] = "number", "any"
	case f.control == textControl && !f.isTextarea():
		attributes["type"] = cmp.Or(map[string]string{"date": "date", "date-time": "datetime-local", "email": "email", "uri": "url"}[f.getFormat()], "text")
	}
	return attributes
}

var affirmativePattern = regexp.MustCompile(`(?i)^(true|yes|approved?|accept|confirm)$`)
