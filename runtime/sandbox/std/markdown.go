package std

import (
	"reflect"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"croft/internal/apierror"
)

// MarkdownToHTML escapes HTML in the source. goldmark empties links that would run a script.
func MarkdownToHTML(markdown string, images bool) (string, error) {
	if isTooComplex(markdown) {
		return "", apierror.Limit("the Markdown has too many links or quote marks on one line").WithHint("Break its longest lines.")
	}
	source := []byte(strings.TrimPrefix(markdown, byteOrderMark))
	converter := goldmark.New(goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(removeParser(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(removeParser(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)), goldmark.WithExtensions(extension.GFM))
	document := converter.Parser().Parse(text.NewReader(source))
	if !images {
		replaceImagesWithLinks(document)
	}
	var html strings.Builder
	err := converter.Renderer().Render(&html, source, document)
	return html.String(), err
}

// isTooComplex detects text that would take goldmark seconds, because it may rescan a line at each "](" and ">".
func isTooComplex(markdown string) bool {
	const baseline, perByte = 200_000_000, 20
	work := 0
	for line := range strings.Lines(markdown) {
		work += len(line) * (strings.Count(line, "](") + strings.Count(line, ">"))
	}
	return work > baseline+perByte*len(markdown)
}

func removeParser(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return reflect.TypeOf(p.Value) == reflect.TypeOf(unwanted) })
}

// replaceImagesWithLinks replaces each image with a link to it.
func replaceImagesWithLinks(parent ast.Node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		replaceImagesWithLinks(child)
		image, isImage := child.(*ast.Image)
		if !isImage {
			continue
		}
		link := ast.NewLink()
		link.Destination, link.Title = image.Destination, image.Title
		if !image.HasChildren() {
			link.AppendChild(link, ast.NewString(image.Destination))
		}
		for image.HasChildren() {
			link.AppendChild(link, image.FirstChild())
		}
		parent.ReplaceChild(parent, image, link)
		child = link
	}
}
