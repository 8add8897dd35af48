package shell

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is an argument with its quotes removed.
type word struct {
	text string
	glob bool // bash will expand its * and ?
}

var (
	errSubstitution = errors.New("it uses a variable or a substitution")

	braces        = regexp.MustCompile(`(?s)\{.*(,|\.\.).*\}`)
	tilde         = regexp.MustCompile(`(^|[=:])~`)
	escape        = regexp.MustCompile(`(?s)\\(.)`)
	escapeInQuote = regexp.MustCompile("\\\\([$`\"\\\\])")
)

func parseLiterals(call *syntax.CallExpr) ([]word, error) {
	if len(call.Assigns) > 0 {
		return nil, errors.New("it sets a variable")
	}
	words := make([]word, len(call.Args))
	for i, arg := range call.Args {
		var err error
		if words[i], err = parseLiteral(arg); err != nil {
			return nil, err
		}
	}
	return words, nil
}

// parseLiteral rejects a word that bash would expand, except for a simple glob.
func parseLiteral(source *syntax.Word) (word, error) {
	var text, unquoted string // in unquoted, an underscore replaces each quoted part
	for _, part := range source.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += escape.ReplaceAllString(part.Value, "$1")
			unquoted += escape.ReplaceAllString(part.Value, "_")
		case *syntax.SglQuoted:
			if part.Dollar {
				return word{}, errSubstitution
			}
			text, unquoted = text+part.Value, unquoted+"_"
		case *syntax.DblQuoted:
			if part.Dollar {
				return word{}, errSubstitution
			}
			for _, inner := range part.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok {
					return word{}, errSubstitution
				}
				text += escapeInQuote.ReplaceAllString(lit.Value, "$1")
			}
			unquoted += "_"
		default:
			return word{}, errSubstitution
		}
	}
	w := word{text: text, glob: strings.ContainsAny(unquoted, "*?[")}
	switch {
	case strings.Contains(strings.TrimSuffix(unquoted, "$"), "$"):
		return w, errSubstitution
	case tilde.MatchString(unquoted):
		return w, fmt.Errorf("%s is in a home directory", text)
	case braces.MatchString(unquoted), w.glob && !isSimpleGlob(text):
		return w, fmt.Errorf("%s expands in a way that cannot be checked", text)
	}
	return w, nil
}

func isSimpleGlob(pattern string) bool {
	for part := range strings.SplitSeq(pattern, "/") {
		// Before bash 5.2, .* matches the parent directory.
		if parent, _ := path.Match(part, ".."); parent && strings.HasPrefix(part, ".") {
			return false
		}
	}
	return !strings.ContainsAny(pattern, `[\`)
}
