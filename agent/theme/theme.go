// Package theme owns the JSON format of themes, and the CSS generated from it.
package theme

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// MaxSize is the maximum size of a theme in bytes.
const MaxSize = 16 << 10

// Theme overrides some style properties. Unset ones are inherited from the base theme.
type Theme struct {
	Name         string  `json:"name,omitempty"`
	Light        Palette `json:"light,omitempty"`
	Dark         Palette `json:"dark,omitempty"`
	Radius       *int    `json:"radius,omitempty"`       // pixels
	SidebarWidth *int    `json:"sidebarWidth,omitempty"` // pixels
	Font         string  `json:"font,omitempty"`         // installed families, separated by commas
	MonoFont     string  `json:"monoFont,omitempty"`
}

// Palette maps names from Colors to CSS colours.
type Palette map[string]string

// Colors are the names that a palette can set. Each is a custom property of the pages.
var Colors = strings.Fields("ground surface raised wash line line-strong text muted accent accent-fill danger danger-fill warning busy keyword edge on-fill")

const channel = `(\d+(\.\d+)?|\.\d+)(%|deg)?`

var (
	color    = regexp.MustCompile(`^(#([0-9a-fA-F]{3,4}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8})|(rgba?|hsla?|oklch)\( *` + channel + `((( *, *` + channel + `){2,3})|( +` + channel + `){2}( */ *` + channel + `)?) *\))$`)
	family   = regexp.MustCompile(`^[\pL\pN][\pL\pN ._-]*$`)
	generics = strings.Fields("serif sans-serif monospace cursive system-ui ui-serif ui-sans-serif ui-monospace ui-rounded")
)

// Parse parses and validates a theme. An error names the invalid key.
func Parse(data []byte) (Theme, error) {
	if len(data) > MaxSize {
		return Theme{}, apierror.Limit("a theme must be at most %d kB, got %d bytes", MaxSize>>10, len(data))
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil || fields == nil {
		if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
			return Theme{}, apierror.Invalid("the theme is not valid JSON: line %d: %v", 1+bytes.Count(data[:syntaxErr.Offset], []byte("\n")), syntaxErr)
		}
		return Theme{}, apierror.Invalid(`a theme is a JSON object, such as {"light": {"accent": "#2560b0"}}`)
	}
	var t Theme
	const text, pixels, palette = "text", "a whole number of pixels", "an object of colours, each in quotes"
	keys := map[string]struct {
		into any
		kind string
	}{
		"name": {&t.Name, text}, "light": {&t.Light, palette}, "dark": {&t.Dark, palette}, "radius": {&t.Radius, pixels},
		"sidebarWidth": {&t.SidebarWidth, pixels}, "font": {&t.Font, text}, "monoFont": {&t.MonoFont, text},
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key, known := keys[name]
		if !known {
			return Theme{}, apierror.Invalid("a theme has no key %q", name).WithHint("The keys are %s.", strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
		}
		if json.Unmarshal(fields[name], key.into) != nil {
			return Theme{}, apierror.Invalid("the theme's %s must be %s", name, key.kind)
		}
	}
	if _, problems := t.render(); len(problems) > 0 {
		return Theme{}, problems[0]
	}
	return t, nil
}

// Merge merges themes key by key. Later themes take priority.
func Merge(themes ...Theme) Theme {
	var all Theme
	for _, t := range themes {
		all = Theme{
			Name: cmp.Or(t.Name, all.Name), Light: all.Light.mergeWith(t.Light), Dark: all.Dark.mergeWith(t.Dark),
			Radius: cmp.Or(t.Radius, all.Radius), SidebarWidth: cmp.Or(t.SidebarWidth, all.SidebarWidth),
			Font: cmp.Or(t.Font, all.Font), MonoFont: cmp.Or(t.MonoFont, all.MonoFont),
		}
	}
	return all
}

func (p Palette) mergeWith(top Palette) Palette {
	if len(top) == 0 {
		return p
	}
	merged := Palette{}
	maps.Copy(merged, p)
	maps.Copy(merged, top)
	return merged
}

// CSS returns a style sheet to load after the base one. It omits values that Parse would reject.
func (t Theme) CSS() string {
	css, _ := t.render()
	return css
}

func (t Theme) render() (string, []error) {
	var s styleSheet
	if s.checkPixels("radius", t.Radius, 0, 24) {
		s.declare("radius", "%dpx", *t.Radius)
		s.declare("radius-large", "%dpx", *t.Radius*5/3)
	}
	if s.checkPixels("sidebarWidth", t.SidebarWidth, 180, 480) {
		s.declare("sidebar", "%dpx", *t.SidebarWidth)
	}
	s.writeFont("font", "font", t.Font, "system-ui, sans-serif")
	s.writeFont("monoFont", "mono", t.MonoFont, "ui-monospace, monospace")
	s.closeRule(":root {\n%s}\n")
	s.writePalette("light", t.Light)
	s.writePalette("dark", t.Dark)
	return s.css, s.problems
}

// styleSheet validates each value as it writes it, so it never contains an unvalidated value.
type styleSheet struct {
	css, declarations string
	problems          []error
}

func (s *styleSheet) declare(property, format string, args ...any) {
	s.declarations += "  --" + property + ": " + fmt.Sprintf(format, args...) + ";\n"
}

func (s *styleSheet) closeRule(rule string) {
	if s.declarations != "" {
		s.css, s.declarations = s.css+fmt.Sprintf(rule, s.declarations), ""
	}
}

func (s *styleSheet) checkPixels(key string, value *int, minimum, maximum int) bool {
	if value != nil && (*value < minimum || *value > maximum) {
		s.problems = append(s.problems, apierror.Invalid("the theme's %s must be from %d to %d pixels, got %d", key, minimum, maximum, *value))
		return false
	}
	return value != nil
}

func (s *styleSheet) writeFont(key, property, list, fallback string) {
	if list == "" {
		return
	}
	var families []string
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.Trim(name, ` "'`); len(name) > 64 || !family.MatchString(name) {
			s.problems = append(s.problems, apierror.Invalid(`the theme's %s must name installed fonts, such as "Georgia, serif"`, key))
			return
		}
		if !slices.Contains(generics, name) {
			name = `"` + name + `"`
		}
		families = append(families, name)
	}
	s.declare(property, "%s, %s", strings.Join(families, ", "), fallback)
}

func (s *styleSheet) writePalette(scheme string, p Palette) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		switch {
		case !slices.Contains(Colors, name):
			s.problems = append(s.problems, apierror.Invalid("a theme has no colour %q", scheme+"."+name).WithHint("The colours are %s.", strings.Join(Colors, ", ")))
		case !color.MatchString(p[name]):
			s.problems = append(s.problems, apierror.Invalid("the theme's %s.%s must be a colour such as #2b6a4d, rgb(43 106 77), hsl(152 42%% 29%%) or oklch(0.5 0.08 160)", scheme, name))
		default:
			s.declare(name, "%s", p[name])
		}
	}
	s.closeRule("@media (prefers-color-scheme: " + scheme + ") { :root {\n%s} }\n")
}
