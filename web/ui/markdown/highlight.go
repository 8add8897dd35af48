package markdown

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/a-h/templ"
)

// loadSyntaxPatterns maps language names and file extensions to a pattern whose groups correspond to tokenClasses. Languages
// are grouped by their comment and string syntax. Importing chroma's lexers would add 15 ms or more and 2.8 MB to the start of
// every command and worker, and unlike these patterns theirs can backtrack without bound.
var loadSyntaxPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	const double, single, backquoted = `"(?:\\.|[^"\\\n])*"`, `'(?:\\.|[^'\\\n])*'`, "`[^`]*`"
	const block, hash, none = `/\*[\s\S]*?(?:\*/|\z)`, `(?m:^|[ \t])#.*`, `\b\B`
	patterns := map[string]*regexp.Regexp{}
	for names, family := range map[string]struct{ comments, strings string }{
		"js jsx mjs cjs javascript ts tsx typescript go golang php dart":                                                           {`//.*|` + block, double + "|" + single + "|" + backquoted},
		"c h cc cpp hpp c++ cs csharp java kt kotlin rs rust swift scala zig proto json jsonc jsonl":                               {`//.*|` + block, double + `|'(?:\\.|[^'\\\n])'`},
		"py python rb ruby sh bash zsh shell console pl perl r ex exs elixir yaml yml toml ini env tf hcl makefile dockerfile ps1": {hash, `"""[\s\S]*?"""|` + double + `|\B` + single},
		"sql lua hs haskell": {`--.*|` + block, double + "|" + single},
		"css scss less":      {block, double + "|" + single},
		"html xml svg vue":   {`<!--[\s\S]*?(?:-->|\z)`, double},
		"md markdown":        {none, "`[^`\n]+`"},
	} {
		rest := `|(\b\d[\w.]*)|([\pL_$][\pL\d_$]*)`
		if strings.HasPrefix(names, "md") {
			rest = `|(` + none + `)|(` + none + `)|((?m:^#{1,6} .*))`
		} else if strings.HasPrefix(names, "html") {
			rest = `|(` + none + `)|(` + none + `)|(</?[\w:-]+)`
		}
		pattern := regexp.MustCompile("(" + family.comments + ")|(" + family.strings + ")" + rest)
		for name := range strings.FieldsSeq(names) {
			patterns[name] = pattern
		}
	}
	return patterns
})

// tokenClasses are the CSS classes of the pattern groups: comment, string, number, identifier and keyword.
var tokenClasses = []string{"c", "s", "m", "", "k"}

var (
	literalNames = strings.Fields("true false null nil undefined None True False NULL")
	keywords     = strings.Fields(`and as async await break case catch class const continue def default defer del do done elif else end enum esac
		except export extends fi finally fn for from func function go if impl implements import in interface is lambda let local loop match
		mod module mut namespace new not of or package pass private protected pub public raise range return select static struct switch then
		throw trait try type typeof use using val var void when where while with yield
		AND AS BY CREATE DELETE FROM GROUP HAVING INSERT INTO JOIN LEFT LIMIT NOT ON OR ORDER SELECT SET TABLE UPDATE VALUES WHERE WITH`)
)

// HighlightCode returns code as HTML. Code in an unknown language, or over 64 kB, is only escaped.
func HighlightCode(language, code string) string {
	const maxBytes = 64 << 10
	pattern := loadSyntaxPatterns()[strings.ToLower(language)]
	if pattern == nil || len(code) > maxBytes {
		return templ.EscapeString(code)
	}
	var html strings.Builder
	offset := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(code, -1) {
		token, rest := code[match[0]:match[1]], code[match[1]:]
		class := tokenClasses[slices.IndexFunc(match[2:], func(at int) bool { return at >= 0 })/2]
		switch {
		case class == "s" && strings.HasPrefix(rest, ":"):
			class = "nf"
		case class != "":
		case slices.Contains(keywords, token):
			class = "k"
		case slices.Contains(literalNames, token):
			class = "m"
		case strings.HasPrefix(rest, "("):
			class = "nf"
		default:
			continue
		}
		html.WriteString(templ.EscapeString(code[offset:match[0]]) + `<span class="` + class + `">` + templ.EscapeString(token) + "</span>")
		offset = match[1]
	}
	return html.String() + templ.EscapeString(code[offset:])
}
