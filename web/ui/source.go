package ui

import (
	"strings"

	"github.com/alecthomas/chroma/v2"
)

// typeScriptLexer is defined here because chroma's lexers package parses about 280 languages at startup, which would slow every
// worker process.
var typeScriptLexer = chroma.Coalesce(chroma.MustNewLexer(&chroma.Config{Name: "TypeScript"}, func() chroma.Rules {
	keywords := chroma.Words(``, `\b`, strings.Fields(`as async await break case catch class const continue default do else enum export extends
		finally for from function if import in instanceof interface let new of return satisfies switch throw try typeof var while yield`)...)
	return chroma.Rules{"root": {
		{Pattern: `[\s(){}\[\],;:=<>!?&|+*-]+|\.[\w$]+(?![\w$(<])`, Type: chroma.Text},
		{Pattern: keywords, Type: chroma.Keyword},
		{Pattern: `(true|false|null|undefined)\b|\d[\w.]*`, Type: chroma.LiteralNumber},
		{Pattern: `[\w$]+(?=\()`, Type: chroma.NameFunction},
		{Pattern: `[\w$]+|\.`, Type: chroma.Text},
		{Pattern: `"(\\.|[^"\\\n])*"?|'(\\.|[^'\\\n])*'?|` + "`(\\\\[\\s\\S]|[^`\\\\])*`?", Type: chroma.LiteralString},
		{Pattern: `//.*|/\*[\s\S]*?(\*/|\z)`, Type: chroma.Comment},
		{Pattern: `(?<=[(,=:!&|?] ?)/(\\.|[^/\\\n])+/`, Type: chroma.LiteralString},
		{Pattern: `.`, Type: chroma.Text},
	}}
}))

// TokenizeLines splits text into lines of tokens. Text over 64 kB is not highlighted.
func TokenizeLines(text string) ([][]chroma.Token, error) {
	const maxBytes = 64 << 10
	if len(text) > maxBytes {
		return chroma.SplitTokensIntoLines([]chroma.Token{{Type: chroma.Text, Value: text}}), nil
	}
	tokens, err := chroma.Tokenise(typeScriptLexer, nil, text)
	return chroma.SplitTokensIntoLines(tokens), err
}

// Excerpt is a range of a file's lines, with an optional marked line.
type Excerpt struct {
	Lines                 [][]chroma.Token
	FirstLine, markedLine int
}

// ExtractExcerpt returns the lines around line, or none if text has no such line.
func ExtractExcerpt(text string, line int) (Excerpt, error) {
	const contextLines = 3
	lines, err := TokenizeLines(text)
	if line < 1 || line > len(lines) {
		return Excerpt{}, err
	}
	first := max(line-contextLines, 1)
	return Excerpt{lines[first-1 : min(line+contextLines, len(lines))], first, line}, err
}

func getDiffClass(line string) string {
	switch {
	case strings.HasPrefix(line, "+"):
		return "added"
	case strings.HasPrefix(line, "-"):
		return "removed"
	case strings.HasPrefix(line, "@@"):
		return "hunk"
	}
	return "same"
}

// splitDiffLines splits a unified diff into lines, without its two header lines.
func splitDiffLines(diff string) []string {
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	if len(lines) > 2 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") {
		return lines[2:]
	}
	return lines
}
