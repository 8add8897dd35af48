package filesystem

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"croft/agent/diff"
	"croft/internal/apierror"
)

// Tool describes a tool to a model.
type Tool struct {
	Name, Description string
	InputSchema       json.RawMessage
}

// Tools are the tools for an attached directory.
var Tools = []Tool{
	{"read_file", "Read a text file, an image (PNG, JPEG, GIF, WebP) or a PDF in the folder. Text comes back exactly as stored, " +
		"up to 2,000 lines or 50 kB at a time; a note in square brackets at the end says how to read on.",
		buildSchema(`"path"`, pathProperty+`,
		"offset":{"type":"integer","minimum":1,"description":"The first line to read, counting from 1."},
		"limit":{"type":"integer","minimum":1,"description":"How many lines to read."}`)},
	{"write_file", "Create a file, or replace all of its content. Missing directories are created. To change part of a file, use edit_file.",
		buildSchema(`"path","content"`, pathProperty+`,"content":{"type":"string","description":"The whole new content."}`)},
	{"edit_file", "Replace an exact piece of text in a file. Read the file first. old_string must occur exactly once, unless replace_all is set.",
		buildSchema(`"path","old_string","new_string"`, pathProperty+`,
		"old_string":{"type":"string","description":"The text to replace, with its indentation, and enough around it to be unique."},
		"new_string":{"type":"string","description":"The text to put in its place."},
		"replace_all":{"type":"boolean","description":"Replace every occurrence."}`)},
	{"list_files", "List one directory, or with a glob the matching files at any depth. Directories end in a slash. " +
		"A glob skips .git and what .gitignore ignores, unless path points there.", buildSchema("", scopeProperties)},
	{"search_files", "Find the lines of text files that match a regular expression, as path:line:text. " +
		"It skips .git and what .gitignore ignores, unless path points there.",
		buildSchema(`"pattern"`, `"pattern":{"type":"string","description":"A regular expression in RE2 syntax, matched against each line."},
		"ignore_case":{"type":"boolean"},`+scopeProperties)},
	{"bash", "Run a bash command at the top of the folder and get its output. Each call is a new shell with no input and no terminal, " +
		"and whatever it leaves running is stopped. Plain reading commands inside the folder (ls, cat, grep, find, git log and the like, " +
		"without variables, substitution or redirection to a file) need no approval; others may. Prefer the file tools for single files, " +
		"and one command for the same change in many files.",
		buildSchema(`"command"`, `"command":{"type":"string"},
		"timeout_seconds":{"type":"integer","minimum":1,"maximum":600,"description":"120 unless given."}`)},
}

const (
	pathProperty    = `"path":{"type":"string","description":"Relative to the folder."}`
	scopeProperties = `"path":{"type":"string","description":"Where to look, relative to the folder. The whole folder unless given."},
		"glob":{"type":"string","description":"Only files that match, such as *.json (at any depth) or src/**/*.{ts,tsx}."}`
)

func buildSchema(required, properties string) json.RawMessage {
	return json.RawMessage(`{"type":"object","properties":{` + properties + `},"required":[` + required + `]}`)
}

// Plan is what a call would do.
type Plan struct {
	Writes bool
	Title  string
	Reason string       // why it counts as a write, if that is not obvious
	Rule   string       // the rule that "always allow" stores and matches; empty if no rule may cover the call
	Change *diff.Change // for write_file and edit_file, exactly what Apply would do
}

// Result is the outcome of a call that ran.
type Result struct {
	Text      string
	Failed    bool
	Media     []byte
	MediaType string
	Changes   []diff.Change // the changes that a command made
}

// arguments is the union of all tools' inputs. Pointers distinguish a missing string from an empty one.
type arguments struct {
	Path, Glob, Pattern, Command string
	Offset, Limit                int
	Content                      *string
	Old                          string  `json:"old_string"`
	New                          *string `json:"new_string"`
	ReplaceAll                   bool    `json:"replace_all"`
	IgnoreCase                   bool    `json:"ignore_case"`
	Timeout                      int     `json:"timeout_seconds"`
}

func parseArguments(tool string, input json.RawMessage) (a arguments, err error) {
	if err := json.Unmarshal(input, &a); err != nil && len(input) > 0 {
		if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && typeErr.Field != "" {
			return a, apierror.Invalid("%s of %s has the wrong type: it cannot be a %s", strings.ToLower(typeErr.Field), tool, typeErr.Value)
		}
		return a, apierror.Invalid("the input of %s must be a JSON object", tool)
	}
	var complete bool
	var required string
	switch tool {
	case "read_file":
		complete, required = a.Path != "", "path"
	case "write_file":
		complete, required = a.Path != "" && a.Content != nil, "path and content"
	case "edit_file":
		complete, required = a.Path != "" && a.Old != "" && a.New != nil, "path, new_string and an old_string that is not empty"
	case "list_files":
		complete = true
	case "search_files":
		complete, required = a.Pattern != "", "pattern"
	case "bash":
		complete, required = strings.TrimSpace(a.Command) != "", "command"
	default:
		return a, apierror.Invalid("a folder has no tool named %q", tool)
	}
	if !complete {
		return a, apierror.Invalid("%s needs %s", tool, required)
	}
	return a, nil
}

// Plan describes what a call would do, without side effects.
func (d *Directory) Plan(tool string, input json.RawMessage) (Plan, error) {
	a, err := parseArguments(tool, input)
	if err != nil {
		return Plan{}, err
	}
	switch tool {
	case "read_file":
		return Plan{Title: "Read " + a.Path}, nil
	case "list_files":
		if what := strings.TrimSpace(a.Path + " " + a.Glob); what != "" && what != "." {
			return Plan{Title: "List " + what}, nil
		}
		return Plan{Title: "List files"}, nil
	case "search_files":
		return Plan{Title: "Search for " + a.Pattern}, nil
	case "bash":
		classification := d.classifyCommand(a.Command)
		return Plan{Writes: !classification.ReadOnly, Title: "Run " + a.Command, Reason: classification.Reason, Rule: classification.Rule}, nil
	}
	return d.planWrite(tool, a)
}

// Run runs a read-only tool or a command. A command that fails, times out or is cancelled returns a Failed result, not an
// error, so that its changes are kept.
func (d *Directory) Run(ctx context.Context, tool string, input json.RawMessage) (Result, error) {
	return d.run(ctx, tool, input, true)
}

// RunReadOnly is Run for a call that was planned as read-only. It rejects a command that is no longer classified as read-only.
func (d *Directory) RunReadOnly(ctx context.Context, tool string, input json.RawMessage) (Result, error) {
	return d.run(ctx, tool, input, false)
}

func (d *Directory) run(ctx context.Context, tool string, input json.RawMessage, mayWrite bool) (Result, error) {
	a, err := parseArguments(tool, input)
	if err != nil {
		return Result{}, err
	}
	switch tool {
	case "read_file":
		return d.readFile(ctx, a)
	case "list_files":
		return d.listFiles(ctx, a)
	case "search_files":
		return d.searchFiles(ctx, a)
	case "bash":
		return d.runBash(ctx, a, mayWrite)
	}
	return Result{}, errors.New(tool + " must be run with Plan and Apply")
}
