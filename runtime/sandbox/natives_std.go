package sandbox

import (
	"golang.org/x/net/html"

	"croft/records/csvtext"
	"croft/runtime/sandbox/std"
)

// htmlHandle has no exported fields, so it is opaque to workflow code.
type htmlHandle struct{ node *html.Node }

func (c nativeCall) getNode() *html.Node {
	handle, ok := c.Argument(0).Export().(htmlHandle)
	if !ok {
		panic(c.vm.NewTypeError("not an HTML element"))
	}
	return handle.node
}

// stdNatives implement "croft/std".
var stdNatives = map[string]native{
	"std.csv_lines": func(c nativeCall) (any, error) { return csvtext.Lines(c.getBytes(0)) },
	"std.csv_rows": func(c nativeCall) (any, error) {
		table, err := csvtext.Read(c.getBytes(0), csvtext.Options{AllText: c.getBool(1), TextColumns: c.getStrings(2), Decimal: c.getString(3), DateOrder: c.getString(4)})
		objects := make([]any, len(table.Rows))
		for i, row := range table.Rows {
			objects[i], table.Rows[i] = c.newObject(table.Columns, row...), nil
		}
		return c.vm.NewArray(objects...), err
	},
	"std.to_csv": func(c nativeCall) (any, error) {
		lines, err := c.encode("the table given to to_csv", c.Argument(0), true)
		if err != nil {
			return nil, err
		}
		return csvtext.Write(lines.JSON, c.getString(1))
	},

	"std.parse_html": func(c nativeCall) (any, error) {
		page, err := std.ParseHTML(c.getString(0), c.getString(1))
		return c.vm.ToValue(htmlHandle{page}), err
	},
	"std.html_select": func(c nativeCall) (any, error) {
		nodes, err := std.Select(c.getNode(), c.getString(1), c.getBool(2))
		handles := make([]any, len(nodes))
		for i, node := range nodes {
			handles[i] = htmlHandle{node}
		}
		return c.vm.NewArray(handles...), err
	},
	"std.html_tag":      func(c nativeCall) (any, error) { return c.getNode().Data, nil },
	"std.html_attr":     func(c nativeCall) (any, error) { return std.GetAttribute(c.getNode(), c.getString(1)), nil },
	"std.html_text":     func(c nativeCall) (any, error) { return std.ExtractText(c.getNode()), nil },
	"std.html_markdown": func(c nativeCall) (any, error) { return std.RenderMarkdown(c.getNode()) },
	"std.html_source":   func(c nativeCall) (any, error) { return std.RenderHTML(c.getNode()) },

	"std.parse_xml":        func(c nativeCall) (any, error) { return std.ParseXML(c.getString(0)) },
	"std.parse_feed":       func(c nativeCall) (any, error) { return std.ParseFeed(c.getString(0), c.getString(1)) },
	"std.markdown_to_html": func(c nativeCall) (any, error) { return std.MarkdownToHTML(c.getString(0), c.getBool(1)) },
	"std.escape_html":      func(c nativeCall) (any, error) { return html.EscapeString(c.getString(0)), nil },
	"std.sha256":           func(c nativeCall) (any, error) { return std.SHA256(c.getBytes(0), c.getString(1)) },
	"std.hmac": func(c nativeCall) (any, error) {
		return std.HMAC(c.getBytes(0), c.getBytes(1), c.getString(2), c.getString(3))
	},
}
