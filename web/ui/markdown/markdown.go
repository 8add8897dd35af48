// Package markdown renders untrusted Markdown as HTML that runs no script and loads no resource, and highlights code.
package markdown

import (
	"context"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

var getConverter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough, extension.Linkify),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(untrustedRenderer{}, 1))),
	)
})

// Render renders a model's Markdown. Text over 256 kB is rendered as plain text.
func Render(text string) templ.Component {
	const maxBytes = 256 << 10
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		if len(text) > maxBytes {
			_, err := io.WriteString(w, `<p class="typed">`+templ.EscapeString(text)+`</p>`)
			return err
		}
		return getConverter().Convert([]byte(text), w)
	})
}

// untrustedRenderer renders the nodes that could run scripts or load resources: HTML as text, and an image as a link.
type untrustedRenderer struct{}

func (untrustedRenderer) RegisterFuncs(to renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindFencedCodeBlock, ast.KindCodeBlock, ast.KindHTMLBlock, ast.KindRawHTML, ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		to.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			openTag, closeTag := buildTags(node, source, entering)
			if !entering {
				openTag = closeTag
			}
			_, err := w.WriteString(openTag)
			return ast.WalkContinue, err
		})
	}
}

// buildTags returns the HTML before and after node's children.
func buildTags(node ast.Node, source []byte, entering bool) (openTag, closeTag string) {
	switch node := node.(type) {
	case *ast.Link:
		return buildSafeLink(string(util.URLEscape(node.Destination, true)))
	case *ast.Image:
		openTag, closeTag = buildSafeLink(string(util.URLEscape(node.Destination, true)))
		return openTag + "Image: ", closeTag
	case *ast.AutoLink:
		address := string(node.URL(source))
		if node.AutoLinkType == ast.AutoLinkEmail {
			address = "mailto:" + address
		}
		openTag, closeTag = buildSafeLink(address)
		return openTag + templ.EscapeString(string(node.Label(source))), closeTag
	case *ast.RawHTML:
		return templ.EscapeString(string(node.Segments.Value(source))), ""
	}
	if !entering {
		return "", ""
	}
	code, language := string(node.Lines().Value(source)), ""
	if fenced, is := node.(*ast.FencedCodeBlock); is {
		language = string(fenced.Language(source))
	} else if block, is := node.(*ast.HTMLBlock); is && block.HasClosure() {
		code += string(block.ClosureLine.Value(source))
	}
	return `<div class="snippet"><pre tabindex="0"><code>` + HighlightCode(language, strings.TrimSuffix(code, "\n")) +
		`</code></pre><button type="button" class="button quiet" data-copy hidden>Copy</button></div>`, ""
}

// buildSafeLink returns the tags of a link for an http, https or mailto URL, and empty strings for any other.
func buildSafeLink(address string) (openTag, closeTag string) {
	if parsed, err := url.Parse(address); err != nil || !slices.Contains([]string{"http", "https", "mailto"}, parsed.Scheme) {
		return "", ""
	}
	address = templ.EscapeString(address)
	return `<a href="` + address + `" title="` + address + `" target="_blank" rel="noopener noreferrer nofollow">`, "</a>"
}
