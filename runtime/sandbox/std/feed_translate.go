package std

import (
	"cmp"
	"encoding/xml"
	"errors"
	"html"
	"strings"

	"github.com/mmcdole/gofeed"
	"github.com/mmcdole/gofeed/atom"
	jsonfeed "github.com/mmcdole/gofeed/json"
	"github.com/mmcdole/gofeed/rss"
)

// The translators adjust gofeed's defaults to the contract in sdk/std.d.ts: titles are plain text,
// summary and content are HTML, and an item's id is the one written in the feed. A run's replay calls
// parse_feed again, so a feed that was accepted once must keep its result: extensions fill no further field.

type rssTranslator struct{ source string }

func (t rssTranslator) Translate(parsed any) (*gofeed.Feed, error) {
	feed, err := (&gofeed.DefaultRSSTranslator{DisableContentImageScan: true}).Translate(parsed)
	if err != nil {
		return nil, err
	}
	channel := parsed.(*rss.Feed)
	if len(channel.Items) == 0 && !strings.Contains(strings.ToLower(t.source), "<channel") {
		return nil, errors.New("it has no <channel>")
	}
	feed.Title, feed.Description = channel.Title, channel.Description
	var outline outlineElement
	if !strings.HasPrefix(channel.Version, "2") { // gofeed reads rdf:about only if the rdf prefix is declared
		outline = readFeedOutline(t.source)
	}
	for i, original := range channel.Items {
		item := feed.Items[i]
		item.Title, item.Description, item.Categories, item.Authors = original.Title, original.Description, nil, nil
		for _, category := range original.Categories {
			item.Categories = append(item.Categories, category.Value)
		}
		if original.Extensions["atom"]["updated"] == nil {
			item.Updated, item.UpdatedParsed = "", nil
		}
		if guid := original.GUID; original.Link == "" && guid != nil && guid.IsPermalink != "false" && strings.HasPrefix(guid.Value, "http") {
			item.Link = guid.Value
		}
		if len(outline.Items) == len(channel.Items) {
			item.GUID = cmp.Or(item.GUID, outline.Items[i].About)
		}
		if item.GUID == "" && original.Link == "" {
			item.GUID = hashItem(original.Title, original.Description, original.PubDate)
		}
		if dc := original.DublinCoreExt; dc != nil && len(dc.Creator) > 0 {
			item.Authors = []*gofeed.Person{{Name: dc.Creator[0]}}
		} else if original.Author != "" {
			item.Authors = []*gofeed.Person{{Name: original.Author}}
		} else if dc := channel.DublinCoreExt; dc != nil && len(dc.Creator) > 0 {
			item.Authors = []*gofeed.Person{{Name: dc.Creator[0]}}
		}
	}
	return feed, nil
}

type atomTranslator struct{ source string }

func (t atomTranslator) Translate(parsed any) (*gofeed.Feed, error) {
	feed, err := new(gofeed.DefaultAtomTranslator).Translate(parsed)
	if err != nil {
		return nil, err
	}
	outline := readFeedOutline(t.source)
	feed.Title = outline.findChild("title").convertToText(feed.Title)
	feed.Description = outline.findChild("subtitle").convertToText(feed.Description)
	for i, original := range parsed.(*atom.Feed).Entries {
		item, entry := feed.Items[i], outlineElement{}
		if len(outline.Entries) == len(feed.Items) {
			entry = outline.Entries[i]
		}
		item.GUID = cmp.Or(strings.TrimSpace(entry.findChild("id").Text), item.GUID) // gofeed resolves an id against xml:base
		item.Title = entry.findChild("title").convertToText(item.Title)
		item.Description = entry.findChild("summary").convertToHTML(item.Description)
		item.Content = entry.findChild("content").convertToHTML(item.Content)
		for j, category := range original.Categories {
			item.Categories[j] = cmp.Or(category.Term, category.Label)
		}
	}
	return feed, nil
}

type jsonTranslator struct{}

func (jsonTranslator) Translate(parsed any) (*gofeed.Feed, error) {
	document := parsed.(*jsonfeed.Feed)
	if !strings.Contains(document.Version, "jsonfeed.org/version/") {
		return nil, errors.New(`its "version" must be a URL such as https://jsonfeed.org/version/1.1`)
	}
	for _, item := range document.Items {
		item.Summary, item.ContentText = html.EscapeString(item.Summary), html.EscapeString(item.ContentText)
	}
	return new(gofeed.DefaultJSONTranslator).Translate(document)
}

// outlineElement holds what gofeed discards about an element and its children.
type outlineElement struct {
	XMLName  xml.Name
	About    string           `xml:"about,attr"`
	Entries  []outlineElement `xml:"entry"`
	Items    []outlineElement `xml:"item"`
	Children []outlineChild   `xml:",any"`
}

type outlineChild struct {
	XMLName xml.Name
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
	Markup  string `xml:",innerxml"`
}

// readFeedOutline parses a document that gofeed has accepted. After a syntax error the outline is
// incomplete, and the missing values are treated as plain text.
func readFeedOutline(source string) (outline outlineElement) {
	_ = newXMLDecoder(strings.Map(dropControlCharacter, source), false).Decode(&outline)
	return outline
}

func dropControlCharacter(r rune) rune {
	if r < ' ' && !strings.ContainsRune("\t\n\r", r) {
		return -1
	}
	return r
}

// findChild returns the child with that name in e's namespace, or the zero value.
func (e outlineElement) findChild(name string) outlineChild {
	for _, child := range e.Children {
		if child.XMLName == (xml.Name{Space: e.XMLName.Space, Local: name}) {
			return child
		}
	}
	return outlineChild{}
}

// convertToHTML converts the value of an Atom text construct, which is plain text unless its type says otherwise.
func (c outlineChild) convertToHTML(value string) string {
	if c.Type == "xhtml" { // gofeed drops the wrapping <div>
		return strings.TrimSpace(c.Markup)
	}
	if strings.Contains(c.Type, "html") {
		return value
	}
	return html.EscapeString(value)
}

// convertToText converts the value of an Atom text construct to plain text.
func (c outlineChild) convertToText(value string) string {
	if strings.Contains(c.Type, "html") {
		if page, err := ParseHTML(value, ""); err == nil {
			return ExtractText(page)
		}
	}
	return value
}
