package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A rule allows every later command that yields the same rule. Rules therefore exist only for these commands, with options
// that cannot change what they do.
var rules = map[string]options{
	"cargo build":  parseOptionSpec("-q --release --workspace"),
	"cargo check":  parseOptionSpec("-q --all-targets --workspace"),
	"cargo clippy": parseOptionSpec("-q --all-targets --workspace"),
	"cargo fmt":    parseOptionSpec("--all --check"),
	"cargo test":   parseOptionSpec("-q --lib --release --workspace"),
	"eslint":       parseOptionSpec("--fix --quiet"),
	"git add":      parseOptionSpec("-Auv --all --update"),
	"git commit":   parseOptionSpec("-aqs -m= --all --message="),
	"go build":     parseOptionSpec("-v"),
	"go fmt":       nil,
	"go test":      parseOptionSpec("-v"),
	"go vet":       nil,
	"gofmt":        parseOptionSpec("-dlsw"),
	"mkdir":        parseOptionSpec("-pv"),
	"prettier":     parseOptionSpec("-cw --check --write"),
	"pytest":       parseOptionSpec("-qsvx -km= --tb="),
	"ruff check":   parseOptionSpec("--fix"),
	"ruff format":  parseOptionSpec("--check"),
	"touch":        nil,
	"tsc":          parseOptionSpec("--noEmit"),
}

// taskRunners run a task that the project defines. Their rule is the whole command, including the task.
var taskRunners = []string{"bun run", "bun test", "just", "make", "npm ci", "npm run", "npm test", "pnpm run", "pnpm test", "yarn run", "yarn test"}

func (e Environment) deriveRule(file *syntax.File) string {
	if len(file.Stmts) != 1 || file.Stmts[0].Background {
		return ""
	}
	c := &classifier{Environment: e, dirs: []string{"."}}
	call, simple := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !simple || slices.ContainsFunc(file.Stmts[0].Redirs, func(r *syntax.Redirect) bool { return c.checkRedirect(r) != nil }) {
		return ""
	}
	words, err := parseLiterals(call)
	if err != nil || slices.ContainsFunc(words, func(w word) bool { return w.glob }) {
		return ""
	}
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	for length := 1; length <= min(2, len(words)) && isName(texts[length-1]); length++ {
		name, rest := strings.Join(texts[:length], " "), texts[length:]
		if slices.Contains(taskRunners, name) && !slices.ContainsFunc(rest, func(task string) bool { return !isName(task) }) {
			return strings.Join(texts, " ")
		}
		if allowed, known := rules[name]; known {
			a, err := allowed.parse(name, words[length:])
			if err == nil && e.IsWritableByRule != nil && !slices.ContainsFunc(a.operands, func(w word) bool { return !e.IsWritableByRule(w.text) }) {
				return name
			}
		}
	}
	return ""
}

func isName(text string) bool {
	return text != "" && text[0] != '-' && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789:_-") == ""
}
