package schemaform

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"croft/web/ui"
)

// controlKind is the type of input that a field uses.
type controlKind int

const (
	jsonControl controlKind = iota // JSON in a textarea; the fallback
	anyControl                     // text, or JSON
	textControl                    // an input or a textarea
	numberControl
	choiceControl     // one of options
	checkboxesControl // any of options
	linesControl      // an array of strings or numbers, one per line
	groupControl      // an object, whose properties are children
	rowsControl       // an array, whose items are children
)

// Beyond these limits the rest of a schema becomes a JSON textarea, because a recursive $ref is unbounded.
const (
	maxFieldDepth = 6
	maxFields     = 1000
	maxRows       = 100
)

// Field is one value of a Form, with its schema and its entered text.
type Field struct {
	control controlKind
	// schema describes the value, and item each line of a linesControl.
	schema, item gjson.Result
	// Key is the property's name, and Name is the input's.
	Key, Name          string
	Label, Description string
	required, nullable bool
	// skippable is set if the field may be empty, alone or together with its parent group.
	skippable bool
	Options   []Option
	Children  []*Field

	initial, entered []string
	errorMessage     string
}

// Option is one value of a choice field.
type Option struct{ Value, json, Label, description string }

// fieldPosition is the context that a field inherits from its parent.
type fieldPosition struct {
	key, name           string
	required, skippable bool
	depth               int
	initial             gjson.Result
}

func (f *Form) buildField(rawSchema gjson.Result, position fieldPosition) *Field {
	schema, nullable := f.resolveSchema(rawSchema)
	field := &Field{
		schema: schema, Key: position.key, Name: cmp.Or(position.name, "value"), required: position.required, nullable: nullable,
		Label:       cmp.Or(rawSchema.Get("title").Str, schema.Get("title").Str, ui.Humanize(position.key)),
		Description: cmp.Or(rawSchema.Get("description").Str, schema.Get("description").Str),
	}
	for _, fallback := range []gjson.Result{rawSchema.Get("default"), schema.Get("default"), schema.Get("const")} {
		if !position.initial.Exists() {
			position.initial = fallback
		}
	}
	position.skippable = position.skippable || !position.required || nullable || position.initial.Raw == `""`
	field.skippable = position.skippable
	if f.fieldCount++; position.depth <= maxFieldDepth && f.fieldCount <= maxFields {
		f.chooseControl(field, position)
	}
	field.initial = field.formatInputValues(position.initial)
	if field.entered = field.initial; f.submitted.Has(field.Name) {
		field.entered = f.submitted[field.Name]
	}
	return field
}

// chooseControl sets field's control, and builds its options or children.
func (f *Form) chooseControl(field *Field, position fieldPosition) {
	schema := field.schema
	switch kind := getSchemaType(schema); {
	case listOptions(schema) != nil:
		field.control, field.Options = choiceControl, listOptions(schema)
	case kind == "string":
		field.control = textControl
	case kind == "number" || kind == "integer":
		field.control = numberControl
	case kind == "object" && len(schema.Get("properties").Map()) > 0:
		field.control = groupControl
		f.addProperties(field, position)
	case kind == "array" && schema.Get("items").IsObject() && !schema.Get("prefixItems").Exists():
		f.chooseArrayControl(field, position)
	case kind == "" && len(listAlternatives(schema)) == 0:
		field.control = anyControl
	}
}

func (f *Form) addProperties(group *Field, position fieldPosition) {
	var required []string
	for _, key := range group.schema.Get("required").Array() {
		required = append(required, key.Str)
	}
	initial := position.initial.Map()
	add := func(key string, schema gjson.Result) {
		group.Children = append(group.Children, f.buildField(schema, fieldPosition{
			key: key, name: buildChildName(position.name, key), required: slices.Contains(required, key),
			skippable: position.skippable && position.depth > 0, depth: position.depth + 1, initial: initial[key],
		}))
	}
	properties := group.schema.Get("properties")
	for key, schema := range properties.ForEach {
		if schema.Type != gjson.False {
			add(key.Str, schema)
		}
	}
	described := properties.Map()
	for _, key := range required {
		if !described[key].Exists() {
			add(key, gjson.Result{})
		}
	}
}

// buildChildName escapes key, because "." separates names and ":" marks the form's internal inputs.
func buildChildName(parent, key string) string {
	return strings.TrimPrefix(parent+"."+cmp.Or(strings.ReplaceAll(url.QueryEscape(key), ".", "%2E"), ":"), ".")
}

func (f *Form) chooseArrayControl(field *Field, position fieldPosition) {
	field.item, _ = f.resolveSchema(field.schema.Get("items"))
	switch kind := getSchemaType(field.item); {
	case kind != "boolean" && listOptions(field.item) != nil:
		field.control, field.Options = checkboxesControl, listOptions(field.item)
	case kind == "string" || kind == "number" || kind == "integer":
		field.control = linesControl
	case kind == "object" && field.item.Get("properties").Exists() && len(position.initial.Array()) <= maxRows:
		field.control = rowsControl
		initial := position.initial.Array()
		count := max(len(initial), int(field.schema.Get("minItems").Int()))
		if submitted, err := strconv.Atoi(f.submitted.Get(":rows:" + field.Name)); err == nil {
			count = submitted
		}
		if f.submitted.Get(":add") == field.Name {
			count++
		}
		for i := range min(max(count, 1), maxRows) {
			row := fieldPosition{name: buildChildName(field.Name, strconv.Itoa(i)), depth: position.depth + 1}
			if i < len(initial) {
				row.initial = initial[i]
			}
			field.Children = append(field.Children, f.buildField(field.schema.Get("items"), row))
		}
	}
}

// resolveSchema follows local references, and unwraps a choice between one schema and null.
func (f *Form) resolveSchema(schema gjson.Result) (_ gjson.Result, nullable bool) {
	for range maxFieldDepth {
		others := slices.DeleteFunc(listAlternatives(schema), func(s gjson.Result) bool { return s.Get("type").Str == "null" })
		pointer, isLocal := strings.CutPrefix(schema.Get("$ref").Str, "#")
		switch {
		case schema.Get("properties").Exists():
		case isLocal:
			schema = f.schema
			for _, key := range strings.Split(pointer, "/")[1:] {
				schema = schema.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(key)))
			}
		case len(others) == 1 && !schema.Get("type").Exists():
			schema, nullable = others[0], nullable || len(listAlternatives(schema)) > 1
		}
	}
	return schema, nullable || schema.Get(`type.#(=="null")`).Exists()
}

func listAlternatives(schema gjson.Result) []gjson.Result {
	return slices.Concat(schema.Get("oneOf").Array(), schema.Get("anyOf").Array(), schema.Get("allOf").Array())
}

// getSchemaType returns a schema's one type other than null, "" if it names none, or "several".
func getSchemaType(schema gjson.Result) string {
	types := slices.DeleteFunc(schema.Get("type").Array(), func(t gjson.Result) bool { return t.Str == "null" })
	switch {
	case len(types) > 1:
		return "several"
	case len(types) == 1:
		return types[0].Str
	case schema.Get("properties").Exists():
		return "object"
	}
	return ""
}

var identifierPattern = regexp.MustCompile(`^[\w-]+$`)

// listOptions returns nil unless the schema lists every value that it allows.
func listOptions(schema gjson.Result) (options []Option) {
	values := schema.Get("enum").Array()
	if constant := schema.Get("const"); constant.Exists() {
		values = []gjson.Result{constant}
	} else if len(values) == 0 && getSchemaType(schema) == "boolean" {
		values = gjson.Parse("[true,false]").Array()
	}
	for _, value := range values {
		options = append(options, newOption(value))
	}
	if options != nil {
		return options
	}
	for _, alternative := range listAlternatives(schema) {
		if !alternative.Get("const").Exists() {
			return nil
		}
		option := newOption(alternative.Get("const"))
		option.Label, option.description = cmp.Or(alternative.Get("title").Str, option.Label), alternative.Get("description").Str
		options = append(options, option)
	}
	return options
}

func newOption(value gjson.Result) Option {
	raw := value.Get("@ugly").Raw
	option := Option{Value: raw, json: raw, Label: cmp.Or(map[string]string{"true": "Yes", "false": "No", "null": "None"}[raw], value.String(), "Empty")}
	if identifierPattern.MatchString(value.Str) && !json.Valid([]byte(value.Str)) {
		option.Value = value.Str
		if snakeCasePattern.MatchString(value.Str) {
			option.Label = ui.Humanize(value.Str)
		}
	}
	return option
}

var snakeCasePattern = regexp.MustCompile(`^[a-z]+(_[a-z]+)*$`)
