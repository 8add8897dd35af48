package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// options maps each allowed option to the value it takes.
type options map[string]byte

const (
	noValue       = 0
	numberValue   = '#'
	textValue     = '='
	pathValue     = '@'
	attachedValue = '?' // optional, and only as --name=value
)

var numberPattern = regexp.MustCompile(`^[+-]?[0-9][0-9,.a-zA-Z-]*$`)

// parseOptionSpec parses a list such as "-abc -n# --file@". Letters can share a dash, and a suffix gives the value type. "-0"
// allows a count written as an option, as in head -20.
func parseOptionSpec(list string) options {
	allowed := options{}
	for entry := range strings.FieldsSeq(list) {
		name, kind := strings.TrimRight(entry, "#=@?"), byte(noValue)
		if name != entry {
			kind = entry[len(name)]
		}
		if strings.HasPrefix(name, "--") {
			allowed[name] = kind
			continue
		}
		for _, letter := range name[1:] {
			allowed["-"+string(letter)] = kind
		}
	}
	return allowed
}

// arguments is a parsed command line.
type arguments struct {
	given       []string // options, without their values
	operands    []word
	paths       []word // option values that are opened as files, at least on some systems
	lateOptions bool   // an option follows an operand, where BSD programs read it as a file name
}

func (a arguments) hasAnyOption(list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(name string) bool { return slices.Contains(a.given, name) })
}

func (o options) parse(program string, args []word) (arguments, error) {
	var a arguments
	_, takesCount := o["-0"]
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg.text == "--" {
			a.lateOptions = a.lateOptions || len(a.operands) > 0
			a.operands = append(a.operands, args...)
			break
		}
		if arg.text == "-" || !strings.HasPrefix(arg.text, "-") {
			a.operands = append(a.operands, arg)
			continue
		}
		a.lateOptions = a.lateOptions || len(a.operands) > 0
		if takesCount && strings.Trim(arg.text[1:], "0123456789") == "" {
			continue
		}
		name, value, attached := o.splitOption(arg.text, &a)
		kind, known := o[name]
		if !known || kind == noValue && attached {
			return a, fmt.Errorf("%s %s is not an option known to only read", program, name)
		}
		a.given = append(a.given, name)
		if kind == noValue || kind == attachedValue {
			continue
		}
		if !attached {
			// If the program takes no value here, an option in this position would go unchecked.
			if len(args) == 0 || args[0].glob || strings.HasPrefix(args[0].text, "-") && !numberPattern.MatchString(args[0].text) {
				return a, fmt.Errorf("%s %s has no plain value", program, name)
			}
			value, args = args[0].text, args[1:]
		}
		if kind == numberValue && !numberPattern.MatchString(value) {
			return a, fmt.Errorf("%s %s is not followed by a number", program, name)
		}
		if kind == pathValue || !attached && a.lateOptions {
			a.paths = append(a.paths, word{text: value})
		}
	}
	return a, nil
}

// splitOption returns the last option in an argument such as -rnA3 or --lines=3, and adds the earlier ones to a.given.
func (o options) splitOption(arg string, a *arguments) (name, value string, attached bool) {
	if strings.HasPrefix(arg, "--") {
		return strings.Cut(arg, "=")
	}
	for rest := arg[1:]; ; rest = rest[1:] {
		name = "-" + rest[:1]
		if kind, known := o[name]; !known || kind != noValue || len(rest) == 1 {
			return name, rest[1:], len(rest) > 1
		}
		a.given = append(a.given, name)
	}
}
