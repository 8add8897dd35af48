// Package report defines the input and output of a workflow's analysis. It has no imports, so the server can use it without
// linking the checker.
package report

// Entry is the file whose default export is the workflow.
const Entry = "index.ts"

// MaxDiagnostics limits the errors, and separately the lints, that one stage reports.
const MaxDiagnostics = 50

// Request is a workflow with the declarations that it is checked against.
type Request struct {
	// Files maps the workflow's paths to text.
	Files map[string]string
	// Declarations maps the names of .d.ts files to text. "croft" is croft.d.ts and "croft/x" is x.d.ts.
	Declarations map[string]string
}

// Location is a position in the source. Line and Column are 1-based, and Column counts characters.
type Location struct {
	File   string `cbor:"File"`
	Line   int    `cbor:"Line"`
	Column int    `cbor:"Column"`
}

// Diagnostic is an error or a lint. Lines and columns count from 1.
type Diagnostic struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Diagnostic returns a diagnostic at this location, or at the start of the entry file for the zero Location.
func (l Location) Diagnostic(code, message, hint string) Diagnostic {
	if l.File == "" {
		l = Location{Entry, 1, 1}
	}
	return Diagnostic{l.File, l.Line, l.Column, code, message, hint}
}

// Analysis is the result of static analysis.
type Analysis struct {
	Errors, Lints []Diagnostic
	// Graph begins at the node Start, which represents the triggers.
	Graph Graph
	// Config locates the config's fields by path, such as "triggers.0.schedule". The path "" is the config itself.
	Config map[string]Field
	// Aliases are the non-built-in properties read from ctx. If ComputedAlias is set, there may be more.
	Aliases       []Alias
	ComputedAlias bool
	// Queries are the SQL statements that are constant strings.
	Queries []Query
	// Appends names the streams that the workflow appends to. With ComputedAppend there may be more.
	Appends        []string
	ComputedAppend bool
	// Durations and Schemas are the literals passed to ctx calls.
	Durations, Schemas []Literal
}

// Literal is a value that is written out in the source.
type Literal struct {
	JSON []byte
	At   Location
}

// Field holds the locations of a config field's name and value.
type Field struct {
	Name  Location `cbor:"Name"`
	Value Location `cbor:"Value"`
}

// Alias is the first use of ctx.<Name>.
type Alias struct {
	Name string
	At   Location
	// TypoError, if set, is reported unless the config declares the alias.
	TypoError *Diagnostic
}

// Query is an SQL statement.
type Query struct {
	SQL string
	At  Location
}
