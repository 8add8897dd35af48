package intl

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// Collator implements Intl.Collator. It is not safe for concurrent use.
type Collator struct {
	Resolved map[string]any
	order    *collate.Collator
	numeric  bool
	japanese bool
}

var strengths = map[string]string{"variant": "level3", "base": "level1", "accent": "level2"}

// NewCollator returns the collator for a request.
func NewCollator(request Request) (*Collator, error) {
	_, o, err := request.parseOptions()
	if err != nil {
		return nil, err
	}
	o.readEnum("usage", "sort")
	o.readEnum("collation", "default")
	o.readEnum("caseFirst", "false")
	o.readEnum("ignorePunctuation", "false")
	tag := language.Make(o.language + "-u-ks-" + strengths[o.readEnum("sensitivity", "variant", "base", "accent")])
	c := &Collator{Resolved: o.resolved, order: collate.New(tag), numeric: o.readBoolean("numeric") == "true", japanese: o.language == "ja"}
	o.resolved["numeric"], o.resolved["ignorePunctuation"] = c.numeric, false
	return c, o.err
}

// Compare returns -1, 0 or 1.
func (c *Collator) Compare(a, b string) int {
	if c.numeric {
		a, b = prefixNumberLengths(a), prefixNumberLengths(b)
	}
	if c.japanese {
		a, b = foreignLetter.ReplaceAllString(a, sortLastPrefix), foreignLetter.ReplaceAllString(b, sortLastPrefix)
	}
	return c.order.CompareString(a, b)
}

// Japanese puts other scripts after its own, and collate cannot reorder scripts.
var foreignLetter = regexp.MustCompile(`[^\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}\p{Common}\p{Inherited}]`)

// sortLastPrefix prepends the last kanji of JIS X 0208, which collate sorts last.
const sortLastPrefix = "熙熙$0"

var digitRun = regexp.MustCompile(`[0-9]+`)

// prefixNumberLengths prefixes each number with its length, so that longer numbers sort later. collate.Numeric would put "0a"
// after "1".
func prefixNumberLengths(text string) string {
	return digitRun.ReplaceAllStringFunc(text, func(digits string) string {
		digits = strings.TrimLeft(digits, "0")
		return fmt.Sprintf("%04d%s", len(digits), digits)
	})
}
