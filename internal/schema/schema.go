// Package schema checks JSON against the schemas that workflow authors write.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var compiledSchemas, _ = lru.New[string, *jsonschema.Schema](256)

// Check returns an error if schema is not a valid JSON Schema.
func Check(schema json.RawMessage) error {
	_, err := compileSchema(schema)
	return err
}

// Validate returns an error that names the fields in which value violates schema. An empty schema allows any value.
func Validate(schema, value json.RawMessage) error {
	if len(schema) == 0 {
		return nil
	}
	validator, err := compileSchema(schema)
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return err
	}
	err = validator.Validate(instance)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		if converted, changed := convertLargeIntegers(instance, failure); changed {
			err = validator.Validate(converted)
		}
	}
	return summarizeError(err)
}

func compileSchema(schema json.RawMessage) (*jsonschema.Schema, error) {
	if validator, ok := compiledSchemas.Get(string(schema)); ok {
		return validator, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, err
	}
	const url = "croft:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one lets $ref read files
	compiler.AssertFormat()
	if err := compiler.AddResource(url, document); err != nil {
		return nil, err
	}
	validator, err := compiler.Compile(url)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = summarizeError(invalid.Err)
	}
	if err != nil {
		return nil, err
	}
	compiledSchemas.Add(string(schema), validator)
	return validator, nil
}

// summarizeError formats the first few leaves of a validation error, each with its field.
func summarizeError(err error) error {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	const maxProblems = 5
	english := message.NewPrinter(language.English)
	var problems []string
	visitLeaves(root, func(leaf *jsonschema.ValidationError) {
		if len(problems) < maxProblems {
			problem := fmt.Sprintf("%.300s", leaf.ErrorKind.LocalizedString(english))
			if field := strings.Join(leaf.InstanceLocation, "."); field != "" {
				problem = field + ": " + problem
			}
			problems = append(problems, problem)
		}
	})
	return errors.New(strings.Join(problems, "; "))
}

func visitLeaves(node *jsonschema.ValidationError, visit func(*jsonschema.ValidationError)) {
	for _, cause := range node.Causes {
		visitLeaves(cause, visit)
	}
	if len(node.Causes) == 0 {
		visit(node)
	}
}
