package provider

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/runtime/effect"
)

var optionNames = []string{"label", "timeout", "retry", "if_unknown"}

// takesOptionsInline reports whether the method's object argument holds only options, as in get(path, {headers}). The call
// options may then be inside that object or after it.
func (m *Method) takesOptionsInline() bool { return len(m.Leading) > 0 && len(m.Args) > 0 }

func (m *Method) takesObject() bool { return len(m.Args) > 0 || m.AllowsExtraFields }

// Parse validates a call's arguments, and returns them as one object together with the call options.
func (m *Method) Parse(given []json.RawMessage) (args Args, options effect.Options, err error) {
	givenCount, maxCount := len(given), len(m.Leading)+1
	if m.takesObject() {
		maxCount++
	}
	next := func() (argument json.RawMessage) {
		if len(given) > 0 {
			argument, given = bytes.TrimSpace(given[0]), given[1:]
		}
		return argument
	}
	leading := make(Args, len(m.Leading))
	for _, field := range m.Leading {
		leading[field.Name] = next()
	}
	if err := CheckArgs(m.Leading, false, leading); err != nil {
		return nil, options, err
	}
	args = Args{}
	if m.takesObject() {
		if object := next(); !isNull(object) && json.Unmarshal(object, &args) != nil {
			return nil, options, apierror.Invalid("the argument must be an object of named fields")
		}
	}
	rawOptions := next()
	if m.takesOptionsInline() && slices.ContainsFunc(optionNames, args.Has) {
		merged := ParseObject(rawOptions)
		for _, name := range optionNames {
			if args.Has(name) {
				merged[name] = args[name]
			}
		}
		args = args.Without(optionNames...)
		rawOptions, _ = json.Marshal(merged)
	}
	if slices.ContainsFunc(given, func(extra json.RawMessage) bool { return !isNull(extra) }) {
		return nil, options, apierror.Invalid("too many arguments: it takes at most %d, got %d", maxCount, givenCount)
	}
	if err := CheckArgs(m.Args, m.AllowsExtraFields, args); err != nil {
		return nil, options, err
	}
	for _, field := range m.Leading {
		if leading.Has(field.Name) {
			args[field.Name] = leading[field.Name]
		}
	}
	options, err = effect.ParseOptions(rawOptions)
	return args, options, err
}

// Signature returns the method as a member of a TypeScript interface.
func (m *Method) Signature() string {
	var parameters []string
	for _, field := range m.Leading {
		parameters = append(parameters, field.formatDeclaration())
	}
	if m.takesObject() {
		var members []string
		for _, field := range m.Args {
			members = append(members, field.formatWithDoc())
		}
		if m.AllowsExtraFields {
			members = append(members, "[field: string]: unknown")
		}
		object := Field{Name: "args", Type: Type{name: "{ " + strings.Join(members, "; ") + " }"}}
		object.Required = slices.ContainsFunc(m.Args, func(field Field) bool { return field.Required })
		if m.takesOptionsInline() {
			object.Type.name += " & CallOptions"
		}
		parameters = append(parameters, object.formatDeclaration())
	}
	return m.Name + "(" + strings.Join(append(parameters, "options?: CallOptions"), ", ") + "): Promise<" + m.ReturnType() + ">"
}

// ReturnType is the method's TypeScript return type.
func (m *Method) ReturnType() string {
	if m.Returns == "" {
		return "any"
	}
	return m.Returns
}

// Usage is the short form of Signature, with names only.
func (m *Method) Usage() string {
	names := func(fields []Field) (all []string) {
		for _, field := range fields {
			all = append(all, field.formatName())
		}
		return all
	}
	parameters, members := names(m.Leading), names(m.Args)
	if m.AllowsExtraFields {
		members = append(members, "…")
	}
	if m.takesObject() {
		parameters = append(parameters, "{"+strings.Join(members, ", ")+"}")
	}
	return m.Name + "(" + strings.Join(parameters, ", ") + ")"
}

// Kind is "read", "write", or "depends" where the call's arguments decide.
func (m *Method) Kind() string {
	switch {
	case m.Safety == Read:
		return "read"
	case m.GetSafety != nil && m.Safety == Unresolvable:
		return "depends"
	}
	return "write"
}

// DescribeUnknownOutcome describes what happens when the outcome of a call is unknown.
func (m *Method) DescribeUnknownOutcome() string {
	if m.OnUnknown != "" {
		return m.OnUnknown
	}
	return map[Safety]string{
		Read:         "Read again",
		Unresolvable: "A person is asked",
		Keyed:        "Repeated under the same idempotency key; after 23 hours a person is asked",
		Idempotent:   "Repeated, since twice leaves the same state as once",
	}[m.Safety]
}

func (f Field) formatName() string {
	if f.Required {
		return f.Name
	}
	return f.Name + "?"
}

func (f Field) formatDeclaration() string { return f.formatName() + ": " + f.Type.name }

func (f Field) formatWithDoc() string {
	if f.Doc == "" {
		return f.formatDeclaration()
	}
	return "/** " + f.Doc + " */ " + f.formatDeclaration()
}
