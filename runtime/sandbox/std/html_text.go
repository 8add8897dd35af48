package std

import (
	"strings"
	"unicode"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

// ExtractText returns a node's visible text, with one line per block.
func ExtractText(node *html.Node) string {
	var w textWriter
	w.writeChildren(node, false)
	return w.String()
}

type textWriter struct {
	strings.Builder
	// separator is the whitespace to write before the next character.
	separator string
}

func (w *textWriter) writeChildren(node *html.Node, verbatim bool) {
	verbatim = verbatim || node.Data == "pre" || node.Data == "script" || node.Data == "style" || node.Data == "textarea"
	for child := range node.ChildNodes() {
		if child.Type == html.TextNode {
			w.writeText(child.Data, verbatim)
			continue
		}
		separator := ""
		switch child.Data {
		case "head", "script", "style", "template", "noscript", "iframe":
			continue
		case "td", "th":
			separator = " "
		case "br", "tr", "option", "caption", "summary":
			separator = "\n"
		default:
			if dom.NameIsBlockNode(child.Data) {
				separator = "\n"
			}
		}
		if child.Type == html.ElementNode {
			w.setSeparator(separator)
			w.writeChildren(child, verbatim)
			w.setSeparator(separator)
		}
	}
}

func (w *textWriter) setSeparator(separator string) {
	if separator != "" && w.separator != "\n" && w.Len() > 0 {
		w.separator = separator
	}
}

func (w *textWriter) writeText(text string, verbatim bool) {
	for _, r := range text {
		if unicode.IsSpace(r) && !verbatim {
			w.setSeparator(" ")
			continue
		}
		w.WriteString(w.separator)
		w.WriteRune(r)
		w.separator = ""
	}
}
