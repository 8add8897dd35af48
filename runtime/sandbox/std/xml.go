package std

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"croft/internal/apierror"
	"croft/internal/limits"
)

const byteOrderMark = "\ufeff"

// Element is an XML element. Names keep their prefixes.
type Element struct {
	Name       string            `json:"name"`
	Attributes map[string]string `json:"attributes"`
	Children   []*Element        `json:"children"`
	Text       string            `json:"text"`
}

// ParseXML returns the root of a well-formed document. encoding/xml reads no DTD, so it expands no entity of one.
func ParseXML(source string) (*Element, error) { return parseXML(source, true) }

// openElement is an element whose end tag has not been read.
type openElement struct {
	*Element
	// textStart is the offset of its content in the document's text.
	textStart int
	hasText   bool
}

// parseXML treats a stray & and HTML entities as text unless strict is set.
func parseXML(source string, strict bool) (*Element, error) {
	source = strings.TrimPrefix(source, byteOrderMark)
	decoder := newXMLDecoder(source, strict)
	malformed := func(problem string) error {
		line, _ := decoder.InputPos()
		return apierror.Invalid("the XML is not well formed at line %d: %.200s", line, problem)
	}
	document := &Element{}
	open := []openElement{{Element: document}}
	var text strings.Builder
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			break
		} else if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, malformed(syntax.Msg)
		} else if err != nil {
			return nil, malformed(err.Error())
		}
		switch current := &open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			if len(open) > limits.Nesting {
				return nil, limits.NewNestingError("the XML")
			}
			element := newElement(token)
			current.Children = append(current.Children, element)
			open = append(open, openElement{Element: element, textStart: text.Len()})
		case xml.CharData:
			current.hasText = current.hasText || strings.TrimSpace(string(token)) != ""
			text.Write(token)
		case xml.EndElement:
			if name := getQualifiedName(token.Name); name != current.Name {
				return nil, malformed("</" + name + "> does not close the element that is open, <" + current.Name + ">")
			}
			if current.hasText {
				current.Text = strings.TrimSpace(text.String()[current.textStart:])
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) > 1 {
		return nil, malformed("it ends inside <" + open[len(open)-1].Name + ">")
	}
	if len(document.Children) != 1 {
		return nil, malformed("it must have exactly one root element")
	}
	return document.Children[0], nil
}

// newXMLDecoder ignores the declared encoding, because source is already UTF-8.
func newXMLDecoder(source string, strict bool) *xml.Decoder {
	decoder := xml.NewDecoder(strings.NewReader(source))
	decoder.Strict, decoder.Entity = strict, xml.HTMLEntity
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return decoder
}

func newElement(start xml.StartElement) *Element {
	element := &Element{Name: getQualifiedName(start.Name), Attributes: map[string]string{}, Children: []*Element{}}
	for _, attribute := range start.Attr {
		element.Attributes[getQualifiedName(attribute.Name)] = attribute.Value
	}
	return element
}

func getQualifiedName(name xml.Name) string {
	return strings.TrimPrefix(name.Space+":"+name.Local, ":")
}
