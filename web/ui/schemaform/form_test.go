package schemaform

import (
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/schema"
	"croft/web/request"
)

func renderForm(t *testing.T, form *Form) string {
	var page strings.Builder
	require.NoError(t, Inputs(form, "Send").Render(t.Context(), &page))
	return page.String()
}

func buildObjectSchema(properties string, required ...string) string {
	requiredJSON, _ := json.Marshal(append([]string{}, required...)) // strings always encode
	return `{"type":"object","properties":{` + properties + `},"required":` + string(requiredJSON) + `}`
}

func TestReadValueParsesSubmittedInputs(t *testing.T) {
	address := buildObjectSchema(`"city":{"type":"string"},"country":{"type":"string","default":"NZ"}`, "city")
	for name, c := range map[string]struct{ schema, submitted, expected string }{
		"no schema, nothing":    {``, `value=`, `null`},
		"no schema, text":       {``, `value=go%0D%0Aon`, `"go\non"`},
		"no schema, JSON":       {``, `value={"a":1}`, `{"a":1}`},
		"false is an answer":    {buildObjectSchema(`"ok":{"type":"boolean"},"note":{"type":"string"}`, "ok"), `ok=false&note=`, `{"ok":false}`},
		"an enum keeps types":   {`{"enum":[1,"1",null]}`, `value="1"`, `"1"`},
		"titled constants":      {`{"oneOf":[{"const":1,"title":"Low"},{"const":2,"title":"High"}]}`, `value=2`, `2`},
		"digits are not lost":   {`{"type":"integer"}`, `value=9007199254740993`, `9007199254740993`},
		"a loose number":        {`{"type":"number"}`, `value=+.50+`, `0.5`},
		"text that looks other": {`{"type":"string"}`, `value=007`, `"007"`},
		"a time, in its zone":   {`{"type":"string","format":"date-time"}`, `value=2027-07-01T09:30&:zone=Europe/Berlin`, `"2027-07-01T09:30:00+02:00"`},
		"lines":                 {`{"type":"array","items":{"type":"integer"}}`, `value=1%0D%0A%0D%0A+2`, `[1,2]`},
		"ticks":                 {`{"type":"array","items":{"enum":["a","b","c"]}}`, `value=c&value=a&value=`, `["a","c"]`},
		"an unticked default":   {buildObjectSchema(`"t":{"type":"array","items":{"enum":["a"]},"default":["a"]}`), `t=`, `{"t":[]}`},
		"an untouched group":    {buildObjectSchema(`"to":` + address), `to.city=&to.country=NZ`, `{}`},
		"a group":               {buildObjectSchema(`"to":` + address), `to.city=Nelson&to.country=NZ`, `{"to":{"city":"Nelson","country":"NZ"}}`},
		"a nullable group":      {buildObjectSchema(`"to":{"anyOf":[`+address+`,{"type":"null"}]}`, "to"), `to.city=`, `{"to":null}`},
		"rows": {
			`{"type":"array","items":` + address + `}`, `:rows:value=3&value.0.city=A&value.1.city=&value.2.city=B&value.2.country=`,
			`[{"city":"A","country":"NZ"},{"city":"B"}]`,
		},
		"awkward names": {buildObjectSchema(`"a.b":{"type":"string"},"a":` + buildObjectSchema(`"b":{"type":"string"}`)), `a%252Eb=x&a.b=y`, `{"a.b":"x","a":{"b":"y"}}`},
		"a reference":   {`{"$defs":{"n":{"type":"number"}},"properties":{"n":{"$ref":"#/$defs/n"}}}`, `n=3`, `{"n":3}`},
		"undescribed":   {buildObjectSchema(`"a":{"type":"string"}`, "b"), `b=4`, `{"b":4}`},
	} {
		submitted, err := url.ParseQuery(c.submitted)
		require.NoError(t, err, name)
		value := New(json.RawMessage(c.schema), submitted).ReadValue(&request.Context{})
		assert.Equal(t, c.expected, string(value), name)
		assert.NoError(t, schema.Validate(json.RawMessage(c.schema), value), name)
	}
}

func TestInvalidInputShowsErrorAndKeepsValue(t *testing.T) {
	for _, c := range []struct{ schema, entered, expected string }{
		{`{"type":"integer"}`, `1.5`, "Enter a whole number."},
		{`{"type":"number"}`, `1,200`, "Enter a number such as"},
		{`{"type":"number"}`, `NaN`, "Enter a number such as"},
		{`{"type":"number","maximum":10}`, `11`, "Enter 10 or less."},
		{`{"type":"string"}`, ``, "Fill this in."},
		{`{"type":"boolean"}`, ``, "Choose one."},
		{`{"type":"string","format":"email"}`, `nobody`, "Enter a valid email address."},
		{`{"type":"array","items":{"type":"number"}}`, "1\nx", "“x”: Enter a number"},
		{`{"type":"object"}`, `{a:1}`, "This is not JSON"},
		{`{}`, `{"a":`, "This is not JSON"},
	} {
		form, rc := New(json.RawMessage(buildObjectSchema(`"it":`+c.schema, "it")), url.Values{"it": {c.entered}}), &request.Context{}
		assert.Nil(t, form.ReadValue(rc), c.schema)
		assert.NotNil(t, rc.Error, c.schema)
		page := html.UnescapeString(renderForm(t, form))
		assert.Contains(t, page, c.expected)
		assert.Contains(t, page, c.entered)
	}
}

func TestDecisionFieldSelection(t *testing.T) {
	const yesNo, size, note = `{"type":"boolean"}`, `{"enum":["S","M"]}`, `"note":{"type":"string"}`
	for rawSchema, expected := range map[string]string{
		yesNo: "value",
		buildObjectSchema(`"size":`+size+`,`+note, "size"):                                  "size",
		buildObjectSchema(`"size":`+size+`,"approved":`+yesNo, "size", "approved"):          "approved",
		buildObjectSchema(`"size":`+size+`,`+note, "size", "note"):                          "",
		buildObjectSchema(`"urgent":` + yesNo + `,` + note):                                 "",
		buildObjectSchema(`"approved":`+yesNo+`,"accepted":`+yesNo, "approved", "accepted"): "",
	} {
		actual := ""
		if form := New(json.RawMessage(rawSchema), nil).WithDecisionButtons(); form.Decision != nil {
			actual = form.Decision.Name
		}
		assert.Equal(t, expected, actual, rawSchema)
	}
}

func TestRecursiveSchemaProducesBoundedForm(t *testing.T) {
	var properties []string
	for _, name := range "abcdefghij" {
		properties = append(properties, `"`+string(name)+`":{"type":"array","minItems":1000000,"items":{"$ref":"#"}}`)
	}
	page := renderForm(t, New(json.RawMessage(buildObjectSchema(strings.Join(properties, ","))), nil))
	assert.Less(t, strings.Count(page, "<textarea"), 2*maxFields)
	assert.Contains(t, page, "As JSON.")
}
