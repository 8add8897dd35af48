package std

import (
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"croft/internal/apierror"
)

// ParseHTML parses a page. If address is not empty, each href and src is resolved against it.
func ParseHTML(source, address string) (*html.Node, error) {
	page, err := html.Parse(strings.NewReader(strings.TrimPrefix(source, byteOrderMark)))
	if err != nil { // the only possible error for a string
		return nil, apierror.Limit("the HTML is nested past the limit of 512 elements")
	}
	if address == "" {
		return page, nil
	}
	links, err := newLinkResolver(address)
	if err != nil {
		return nil, err
	}
	if element := cascadia.MustCompile("base[href]").MatchFirst(page); element != nil {
		links = links.withBase(*GetAttribute(element, "href"))
	}
	for node := range page.Descendants() {
		for i, attribute := range node.Attr {
			if attribute.Key == "href" || attribute.Key == "src" {
				node.Attr[i].Val = links.resolve(attribute.Val)
			}
		}
	}
	return page, nil
}

// Select returns the elements inside a node that match, or only the first.
func Select(node *html.Node, selector string, onlyFirst bool) ([]*html.Node, error) {
	group, err := cascadia.ParseGroup(selector)
	if err != nil {
		return nil, apierror.Invalid("%.200q is not a CSS selector: %.200v", selector, err)
	}
	var found []*html.Node
	for inner := range node.Descendants() {
		if inner.Type == html.ElementNode && group.Match(inner) {
			if found = append(found, inner); onlyFirst {
				break
			}
		}
	}
	return found, nil
}

// GetAttribute returns nil for one that the element lacks.
func GetAttribute(node *html.Node, name string) *string {
	if i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return strings.EqualFold(a.Key, name) }); i >= 0 {
		return &node.Attr[i].Val
	}
	return nil
}

// RenderHTML writes a node as HTML.
func RenderHTML(node *html.Node) (string, error) {
	var source strings.Builder
	err := html.Render(&source, node)
	return source.String(), err
}

// RenderMarkdown writes a node as Markdown, with tables.
func RenderMarkdown(node *html.Node) (string, error) {
	root := cloneNode(node) // the converter modifies its input
	if node.Type != html.DocumentNode {
		page := &html.Node{Type: html.DocumentNode}
		page.AppendChild(root)
		root = page
	}
	markdown, err := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), strikethrough.NewStrikethroughPlugin(),
		// Padding would make each cell as long as its column's longest.
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
	)).ConvertNode(root)
	return string(markdown), err
}

func cloneNode(node *html.Node) *html.Node {
	copied := &html.Node{Type: node.Type, DataAtom: node.DataAtom, Data: node.Data, Namespace: node.Namespace, Attr: slices.Clone(node.Attr)}
	for child := range node.ChildNodes() {
		copied.AppendChild(cloneNode(child))
	}
	return copied
}
