package std

import (
	"cmp"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mmcdole/gofeed"

	"croft/internal/apierror"
)

// Feed is an RSS, Atom or JSON feed. sdk/std.d.ts describes the fields.
type Feed struct {
	Title       string `json:"title"`
	Link        string `json:"link"`
	Description string `json:"description"`
	Items       []Item `json:"items"`
}

// Item is one entry of a feed.
type Item struct {
	ID         string      `json:"id"`
	Title      string      `json:"title"`
	Link       string      `json:"link"`
	Author     string      `json:"author"`
	Published  *string     `json:"published"`
	Updated    *string     `json:"updated"`
	Summary    string      `json:"summary"`
	Content    string      `json:"content"`
	Categories []string    `json:"categories"`
	Enclosures []Enclosure `json:"enclosures"`
}

// Enclosure is a file attached to an item.
type Enclosure struct {
	URL  string `json:"url"`
	Type string `json:"type"`
}

// ParseFeed parses source. If address is not empty, relative links are resolved against it.
func ParseFeed(source, address string) (Feed, error) {
	links, err := newLinkResolver(address)
	if err != nil {
		return Feed{}, err
	}
	source = strings.TrimPrefix(source, byteOrderMark)
	parser := gofeed.NewParser()
	parser.RSSTranslator, parser.AtomTranslator, parser.JSONTranslator = rssTranslator{source}, atomTranslator{source}, jsonTranslator{}
	parsed, err := parser.ParseString(prepareFeedSource(source, links))
	if err != nil {
		return Feed{}, describeFeedError(source, err).
			WithHint(`Pass the text of an RSS, Atom or JSON feed. A site names its feed's URL in <link rel="alternate">.`)
	}
	feed := Feed{Title: parsed.Title, Link: links.resolve(parsed.Link), Description: parsed.Description, Items: []Item{}}
	for _, entry := range parsed.Items {
		feed.Items = append(feed.Items, convertItem(entry, links))
	}
	return feed, nil
}

// prepareFeedSource adapts XML to gofeed. It removes the prolog, because source is already UTF-8 whatever it declares
// and gofeed detects the format from the first few kilobytes. It also resolves the root's xml:base against the feed's URL.
func prepareFeedSource(source string, links linkResolver) string {
	if isJSONObject(source) {
		return source
	}
	decoder := newXMLDecoder(source, false)
	for {
		start := decoder.InputOffset()
		token, err := decoder.RawToken()
		if err != nil {
			return source
		}
		if root, isElement := token.(xml.StartElement); isElement {
			tag, rest := source[start:decoder.InputOffset()], source[decoder.InputOffset():]
			if base := newElement(root).Attributes["xml:base"]; base != "" {
				tag = xmlBaseAttribute.ReplaceAllLiteralString(tag, `xml:base="`+html.EscapeString(links.resolve(base))+`"`)
			}
			return tag + rest
		}
	}
}

var xmlBaseAttribute = regexp.MustCompile(`xml:base\s*=\s*("[^"]*"|'[^']*')`)

func isJSONObject(source string) bool { return strings.HasPrefix(strings.TrimSpace(source), "{") }

// describeFeedError adds the line number or the root element, which gofeed's errors lack.
func describeFeedError(source string, cause error) *apierror.Error {
	if isJSONObject(source) {
		return apierror.Invalid("the text is not a JSON Feed: %.200s", cause)
	}
	root, err := parseXML(source, false)
	if err != nil {
		return apierror.ToPublic(err)
	}
	return apierror.Invalid("the text is not a feed: its root element is <%.80s> (%.200s)", root.Name, cause)
}

// strayEndTag matches the element's own end tag, which encoding/xml includes in content that has an unclosed tag such as <br>.
var strayEndTag = regexp.MustCompile(`</(description|summary|content|content:encoded)>$`)

func convertItem(entry *gofeed.Item, links linkResolver) Item {
	item := Item{
		Title: entry.Title, Link: links.resolve(entry.Link),
		Summary: strayEndTag.ReplaceAllString(entry.Description, ""), Content: strayEndTag.ReplaceAllString(entry.Content, ""),
		Updated: formatFeedTime(entry.Updated, entry.UpdatedParsed), Categories: append([]string{}, entry.Categories...), Enclosures: []Enclosure{},
	}
	item.ID = cmp.Or(entry.GUID, item.Link)
	if item.ID == "" {
		item.ID = hashItem(item.Title, item.Summary, "")
	}
	item.Published = cmp.Or(formatFeedTime(entry.Published, entry.PublishedParsed), item.Updated)
	if len(entry.Authors) > 0 {
		item.Author = cmp.Or(entry.Authors[0].Name, entry.Authors[0].Email)
	}
	for _, enclosure := range entry.Enclosures {
		item.Enclosures = append(item.Enclosures, Enclosure{links.resolve(enclosure.URL), enclosure.Type})
	}
	return item
}

// hashItem returns the id of an item that has no id and no link. Poll triggers store these ids, so the input must not change.
func hashItem(title, summary, pubDate string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(title+"\n"+summary+"\n"+pubDate)))
}

var (
	timeSuffix = regexp.MustCompile(`:\d\d +([A-Z]{1,5})$`)
	// knownTimeSuffixes are the unambiguous ones that gofeed converts. It reads any other zone abbreviation as UTC.
	knownTimeSuffixes = strings.Fields("AM PM Z UT UTC GMT EST EDT CST CDT MST MDT PST PDT WET WEST CET CEST EET EEST")
)

// formatFeedTime returns parsed in ISO 8601, or nil if text is not a date or has an unknown zone.
func formatFeedTime(text string, parsed *time.Time) *string {
	if suffix := timeSuffix.FindStringSubmatch(text); parsed == nil || suffix != nil && !slices.Contains(knownTimeSuffixes, suffix[1]) {
		return nil
	}
	return new(parsed.UTC().Format("2006-01-02T15:04:05.000Z"))
}
