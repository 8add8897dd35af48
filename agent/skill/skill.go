// Package skill reads skills in the Agent Skills format: a SKILL.md and the files beside it.
package skill

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"croft/internal/apierror"
)

const (
	// MaxMarkdown is the maximum size of a SKILL.md in bytes.
	MaxMarkdown = 256 << 10

	maxName        = 64 // characters, as in the specification
	maxDescription = 1024
)

// Skill is a set of instructions.
type Skill struct {
	Name        string            `cbor:"Name"`
	Description string            `cbor:"Description"`
	Body        string            `cbor:"Body"`
	Files       map[string][]byte `cbor:"Files"` // by slash-separated path relative to the skill's directory, without SKILL.md
}

var (
	frontMatter        = regexp.MustCompile(`(?s)^---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|$)`)
	unquotedColonValue = regexp.MustCompile(`(?m)^([\w-]+): +([^\s"'|>].*:( .*)?)$`)
	heading            = regexp.MustCompile(`^#+ +(.+)`)
	lineEnds           = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	notInName          = regexp.MustCompile(`[^\pL\pN]+`)
)

// Parse parses a SKILL.md. Without front matter, the first heading is the name and the first line of text the description.
// Names are normalized as the specification requires: "PDF Tools" becomes pdf-tools.
func Parse(markdown []byte) (Skill, error) { return parse(markdown, "") }

func parse(markdown []byte, directoryName string) (Skill, error) {
	if len(markdown) > MaxMarkdown {
		return Skill{}, apierror.Limit("SKILL.md must be at most %d kB, got %d bytes", MaxMarkdown>>10, len(markdown))
	}
	if !utf8.Valid(markdown) || strings.Contains(string(markdown), "\x00") {
		return Skill{}, apierror.Invalid("the skill is not UTF-8 text").WithHint("Save it as UTF-8.")
	}
	text := strings.TrimLeft(lineEnds.Replace(string(markdown)), "\uFEFF\n")
	var front struct{ Name, Description string }
	if match := frontMatter.FindStringSubmatch(text); match != nil {
		text = text[len(match[0]):]
		match[1] = strings.ReplaceAll(match[1], "\u00A0", " ") // as in text copied from a web page
		// "description: Use when: ..." is invalid YAML, but it is common because other agents accept it.
		err := yaml.Unmarshal([]byte("\n"+match[1]), &front)
		if err != nil && yaml.Unmarshal([]byte(unquotedColonValue.ReplaceAllString(match[1], "$1: >-\n  $2")), &front) != nil {
			return Skill{}, apierror.Invalid("the skill's front matter cannot be read: %v", err).WithHint("It is YAML, with a name and a description as text.")
		}
	} else if first, _, _ := strings.Cut(text, "\n"); strings.TrimSpace(first) == "---" {
		return Skill{}, apierror.Invalid("the skill's front matter has no closing --- line")
	}
	s := Skill{Body: strings.TrimRight(strings.TrimLeft(text, "\n"), " \t\n")}
	var title string
	if match := heading.FindStringSubmatch(s.Body); match != nil {
		title = strings.TrimSpace(match[1])
	}
	s.Name = cmp.Or(Slugify(front.Name), Slugify(directoryName), Slugify(title))
	s.Description = cmp.Or(strings.TrimSpace(front.Description), findFirstTextLine(s.Body), title)
	switch {
	case s.Body == "" && s.Description == "":
		return Skill{}, apierror.Invalid("the skill has no instructions")
	case s.Name == "":
		return Skill{}, apierror.Invalid("the skill has no name").WithHint("Start it with a heading, or with name: in its front matter.")
	case utf8.RuneCountInString(s.Name) > maxName:
		return Skill{}, apierror.Limit("a skill's name must be at most %d characters, got %d", maxName, utf8.RuneCountInString(s.Name))
	}
	if runes := []rune(s.Description); len(runes) > maxDescription {
		s.Description = string(runes[:maxDescription-1]) + "…"
	}
	return s, nil
}

// Markdown returns the skill's SKILL.md.
func (s Skill) Markdown() []byte {
	front, _ := yaml.Marshal(struct{ Name, Description string }{s.Name, s.Description}) // marshalling strings cannot fail
	return []byte("---\n" + string(front) + "---\n\n" + s.Body + "\n")
}

// Slugify returns text as a skill's name: lower-case letters and digits, joined by single hyphens.
func Slugify(text string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

func findFirstTextLine(body string) string {
	for line := range strings.Lines(body) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}
