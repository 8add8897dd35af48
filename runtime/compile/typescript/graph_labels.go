package typescript

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/microsoft/typescript-go/internal/ast"
)

// stepVerbs are label prefixes for a step's first argument.
var stepVerbs = map[string]string{
	"step": "", "sleep_until": "Sleep until", "hook": "Wait for",
	"data.get": "Read document", "data.put": "Save document", "data.delete": "Delete document", "data.list": "List documents", "data.increment": "Add to counter",
	"files.get": "Find file", "files.put": "Save file", "files.text": "Read file", "files.bytes": "Read file", "files.delete": "Delete file", "files.list": "List files",
	"records.append": "Append to", "workflows.run": "Run workflow", "workflows.start": "Start workflow",
}

// firstTable skips the FROM in extract(… FROM x), where a parenthesis follows the name.
var firstTable = regexp.MustCompile(`(?i)\bfrom\s+"?([a-z_]\w*)"?(?:$|[\s;,])`)

func (b *graphBuilder) getStepLabel(call *ast.Node) string {
	name, first := b.steps[call], getArgument(call, 0)
	if verb, known := stepVerbs[name]; known {
		return strings.TrimSpace(verb + " " + b.formatText(first))
	}
	target, method, _ := strings.Cut(name, ".")
	switch target {
	case "sleep":
		if isTimer(call) {
			first = getArgument(call, 1)
		}
		length := b.formatText(first)
		if milliseconds, err := strconv.Atoi(length); err == nil {
			length = (time.Duration(milliseconds) * time.Millisecond).String()
		}
		return strings.TrimSpace("Sleep " + length)
	case "records":
		sql, _ := b.evaluateString(first)
		table := "records"
		if match := firstTable.FindStringSubmatch(sql); match != nil {
			table = match[1]
		}
		return capitalize(method) + " " + table
	}
	for _, passed := range call.Arguments() {
		if label := b.findProperty(passed, "label"); label != nil {
			return b.formatText(label)
		}
	}
	label := capitalize(target) + ": " + strings.ReplaceAll(method, "_", " ")
	if first != nil && slices.ContainsFunc(b.splitStringParts(first), isLiteralText) {
		return label + " " + b.formatText(first)
	}
	if about := cmp.Or(b.findProperty(first, "subject"), b.findProperty(first, "channel"), b.findProperty(first, "path")); about != nil {
		return label + " “" + truncate(b.formatText(about), 30) + "”"
	}
	return label
}

// formatText returns the string that an expression builds, on one line.
func (b *graphBuilder) formatText(node *ast.Node) string {
	text, _ := b.evaluateString(node)
	return strings.Join(strings.Fields(truncate(text, 60)), " ")
}

func capitalize(word string) string {
	if word == "ai" || word == "http" || word == "api" || word == "mcp" || word == "crm" {
		return strings.ToUpper(word)
	}
	if word == "" || word[0] < 'a' || word[0] > 'z' {
		return word
	}
	return strings.ToUpper(word[:1]) + strings.ReplaceAll(word[1:], "_", " ")
}

var (
	// labelToken matches an operator with its surrounding spaces. It also matches string literals and
	// TypeScript's postfix !, so that they are not mistaken for operators.
	labelToken = regexp.MustCompile(`"[^"]*"|'[^']*'| ?(?:[!=]==?|&&|\|\|) ?|[)\]\w]!+[.\[(]|!|\bawait |\bctx\.`)
	labelWords = map[string]string{"await": "", "ctx.": "", "===": " = ", "==": " = ", "!==": " ≠ ", "!=": " ≠ ", "&&": " and ", "||": " or ", "!": "not "}
)

func formatExpression(expression *ast.Node) string {
	return labelToken.ReplaceAllStringFunc(getSourceText(getInnerExpression(expression), 50), func(token string) string {
		if words, found := labelWords[strings.TrimSpace(token)]; found {
			return words
		}
		return token
	})
}

func formatCondition(condition *ast.Node) string { return formatExpression(condition) + "?" }

// getLoopLabel also reports whether the loop can end without a break.
func getLoopLabel(loop, condition *ast.Node) (label string, ends bool) {
	switch {
	case ast.IsForInOrOfStatement(loop):
		item := loop.Initializer()
		if ast.IsVariableDeclarationList(item) {
			item = item.AsVariableDeclarationList().Declarations.Nodes[0].Name()
		}
		return formatForEach(item, loop.Expression()), true
	case condition == nil || condition.Kind == ast.KindTrueKeyword:
		return "Repeat", false
	}
	return "While " + formatExpression(condition), true
}

func getIterationLabel(callback, list *ast.Node) string {
	if parameters := callback.Parameters(); len(parameters) > 0 {
		return formatForEach(parameters[0].Name(), list)
	}
	return formatForEach(nil, list)
}

func formatForEach(item, list *ast.Node) string {
	name := "item"
	if isKind(item, ast.KindIdentifier) {
		name = item.Text()
	}
	return "For each " + name + " of " + truncate(formatExpression(list), 30)
}

// getFunctionName is a function's own name, or that of the variable or property that holds it.
func getFunctionName(function *ast.Node) string {
	if holder := getOuterExpression(function).Parent; getDeclaredName(function) == "" && isKind(holder, ast.KindVariableDeclaration, ast.KindPropertyAssignment, ast.KindPropertyDeclaration) {
		return getDeclaredName(holder)
	}
	return getDeclaredName(function)
}

// getCallLabel distinguishes the calls of one function by their first string argument.
func getCallLabel(function, call *ast.Node) string {
	name := cmp.Or(getFunctionName(function), "A function")
	for _, passed := range call.Arguments() {
		if ast.IsStringLiteralLike(passed) {
			return name + " “" + truncate(strings.Join(strings.Fields(passed.Text()), " "), 30) + "”"
		}
	}
	return name
}
