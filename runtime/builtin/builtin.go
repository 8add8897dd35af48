// Package builtin plans the ctx calls on Croft's own data: ctx.data, ctx.files and ctx.records. It only adapts arguments;
// packages assets and records implement the operations. Its Planner passes every other call on to package connector.
package builtin

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/records"
	"croft/runtime/effect"
)

// Planner plans the built-in calls, and delegates every other target to Connectors.
type Planner struct {
	Files      *file.Store
	Records    *records.Store
	Connectors effect.Planner
}

// method is one call. parameters is its parameter list, for hints.
type method struct {
	parameters string
	plan       func(*Planner, call) (effect.Effect, error)
}

var targets = map[string]map[string]method{"data": documentMethods, "files": fileMethods, "records": recordMethods}

// Plan is an effect.Planner.
func (p *Planner) Plan(request effect.Request) (effect.Effect, error) {
	if request.Target == "workflows" { // the engine handles the existing methods itself
		return effect.Effect{}, newUnknownMethodError(request, []string{"run", "start"})
	}
	methods, isBuiltin := targets[request.Target]
	if !isBuiltin {
		return p.Connectors(request)
	}
	m, exists := methods[request.Method]
	if !exists {
		return effect.Effect{}, newUnknownMethodError(request, slices.Sorted(maps.Keys(methods)))
	}
	return m.plan(p, call{request, "ctx." + request.Target + "." + request.Method + "(" + m.parameters + ")"})
}

func newUnknownMethodError(request effect.Request, names []string) error {
	return apierror.New("unknown_method", "ctx.%s has no method %.80q", request.Target, request.Method).
		WithHint("It has %s.", strings.Join(names, ", "))
}

type call struct {
	effect.Request
	signature string
}

// decodeArgs decodes the arguments into targets. The first requiredCount arguments are mandatory.
func (c call) decodeArgs(requiredCount int, targets ...any) error {
	if len(c.Args) > len(targets) {
		return c.newArgumentError("it takes at most %d arguments, got %d", len(targets), len(c.Args))
	}
	for i, target := range targets {
		if i >= len(c.Args) {
			if i < requiredCount {
				return c.newArgumentError("argument %d is missing", i+1)
			}
			break
		}
		if raw, isRaw := target.(*json.RawMessage); isRaw {
			*raw = c.Args[i]
		} else if i < requiredCount && string(c.Args[i]) == "null" {
			return c.newArgumentError("argument %d is undefined or null", i+1)
		} else if err := effect.Decode(c.Args[i], target); err != nil {
			return c.newArgumentError("argument %d is invalid: %v", i+1, err)
		}
	}
	return nil
}

func (c call) newArgumentError(format string, args ...any) error {
	return apierror.Invalid("ctx.%s.%s: "+format, append([]any{c.Target, c.Method}, args...)...).WithHint("Call it as %s.", c.signature)
}

// orNull converts a not_found error to a null result.
func orNull[T any](value T, err error) (any, error) {
	if apierror.GetCode(err) == apierror.NotFound {
		return nil, nil
	}
	return value, err
}
