package sandbox_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/seeded"
	"croft/runtime/sandbox"
)

const importStd = `import * as std from "croft/std";`

func evaluateStd(t *testing.T, expression, input string) sandbox.Progress {
	t.Helper()
	return sandbox.InProcess(bundle(t, importStd, "return "+expression+";"))(newBegin(t, input))
}

const page = `<!doctype html><title>Prices</title><script type="application/ld+json">{"a": 1}</script>
<main><h1>Tea &amp;  cake</h1><style>p{}</style><p>Open <b>daily</b>.<br>See <a href="../menu?a=1">the menu</a>
<table><tr><th>Item<th>Price<tr class=row><td>Tea<td>3<tr class=row><td>Cake<td>4</table></main>`

const rss = `<?xml version="1.0" encoding="ISO-8859-1"?>
<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>Café&nbsp;news</title>
<atom:link href="https://example.com/feed" rel="self"/><link>https://example.com/</link><description>R & D</description>
<item><title>One</title><link>/1</link><guid isPermaLink="false">a1</guid><dc:creator>Desk</dc:creator>
<pubDate>Mon, 4 Jan 2027 09:00:00 EST</pubDate><description><![CDATA[<p>Hi</p>]]></description><category>x</category>
<enclosure url="/1.mp3" type="audio/mpeg"/></item></channel></rss>`

const atom = `<feed xmlns="http://www.w3.org/2005/Atom"><title>Log</title><author><name>Desk</name></author>
<entry><id>urn:1</id><title type="html">A &amp;amp; &lt;b>B&lt;/b></title><link rel="edit" href="/e"/><link href="https://example.com/1"/>
<updated>2027-01-04T10:00:00+01:00</updated><summary>1 &lt; 2</summary><content type="xhtml"><div>Hi <b>you</b></div></content></entry></feed>`

func TestStd(t *testing.T) {
	for _, c := range []struct{ name, expression, input, expected string }{
		{"typed CSV", `std.parse_csv(input)`, "zip,n,ok,day,note\n01234,1.5,true,2027-01-04,\n99999,2,FALSE,2027-01-05,\"a \"\"b\"\"\nc\"\n",
			`[{"zip":"01234","n":1.5,"ok":true,"day":"2027-01-04","note":null},{"zip":"99999","n":2,"ok":false,"day":"2027-01-05","note":"a \"b\"\nc"}]`},
		{"CSV from a German Excel", `std.parse_csv(new TextEncoder().encode(input))`, "\ufeffBericht\r\n\r\nTag;Summe;\r\n04.01.2027;1.234,50 €;\r\n;;\r\n",
			`[{"Tag":"2027-01-04","Summe":1234.5}]`},
		{"ambiguous CSV with options", `std.parse_csv(input, { decimal: "comma", date_order: "dmy" })`, "day,n\n01/02/2027,1.200 €", `[{"day":"2027-02-01","n":1200}]`},
		{"typed quotes", `std.parse_csv(input)`, "a,b\n\"x, y\" , 5\" disk\nz, \"w\"", `[{"a":"x, y","b":"5\" disk"},{"a":"z","b":"w"}]`},
		{"ids past a double", `std.parse_csv(input)`, "id,n\n1,1\n9007199254740993,2", `[{"id":"1","n":1},{"id":"9007199254740993","n":2}]`},
		{"a column kept as text", `std.parse_csv(input, { text: ["day"] })`, "day,n\n01/02/2027,1", `[{"day":"01/02/2027","n":1}]`},
		{"all kept as text", `std.parse_csv(input, { text: true })`, "__proto__,n\nx,1.50", `[{"__proto__":"x","n":"1.50"}]`},
		{"no header", `std.parse_csv(input, { header: false })`, "1;2\r\n\r\nTotal;3\r\n", `[["1","2"],["Total","3"]]`},
		{"no rows", `[std.parse_csv(""), std.parse_csv("a,b"), std.to_csv([]), std.to_csv([], { columns: ["a"] })]`, "", `[[],[],"","a\n"]`},
		{"writing CSV", `std.to_csv([{ "=a": "=1+1", n: -5 }, { at: new Date(0), n: "@x", o: { b: [1] } }])`, "",
			`"'=a,n,at,o\n'=1+1,-5,,\n,'@x,1970-01-01T00:00:00.000Z,\"{\"\"b\"\":[1]}\"\n"`},
		{"writing lists", `std.to_csv([[1, "a;b"]], { columns: ["x", "y"], delimiter: ";", bom: true })`, "", `"\ufeffx;y\n1;\"a;b\"\n"`},

		{"selectors", `std.parse_html(input).select("tr.row").map((row) => [row.tag, row.select_first("td:last-child").text(), row.select_first("a"), row.attr("id")])`,
			page, `[["tr","3",null,null],["tr","4",null,null]]`},
		{"text", `["html", "title", "script"].map((tag) => std.parse_html(input).select_first(tag).text())`,
			page, `["Tea & cake\nOpen daily.\nSee the menu\nItem Price\nTea 3\nCake 4","Prices","{\"a\": 1}"]`},
		{"Markdown, twice", `((p) => [p.select_first("a").markdown(), p.markdown(), p.select("style").length])(std.parse_html(input, { url: "https://example.com/a/b/" }))`, page,
			`["[the menu](https://example.com/a/menu?a=1)","# Tea & cake\n\nOpen **daily**.  \nSee [the menu](https://example.com/a/menu?a=1)\n\n| Item | Price |\n|---|---|\n| Tea | 3 |\n| Cake | 4 |",1]`},
		{"source", `std.parse_html(input).select_first("h1").html()`, page, `"<h1>Tea &amp;  cake</h1>"`},

		{"XML", `std.parse_xml(input)`, `<a xmlns:x="u"> <x:b id="1">1 &lt; <i>2</i>!</x:b> </a>`,
			`{"name":"a","attributes":{"xmlns:x":"u"},"text":"","children":[{"name":"x:b","attributes":{"id":"1"},"text":"1 < 2!","children":[{"name":"i","attributes":{},"text":"2","children":[]}]}]}`},
		{"RSS", `std.parse_feed(input, { url: "https://example.com/feed" })`, rss, `{"title":"Café\u00a0news","link":"https://example.com/","description":"R & D","items":[{
			"id":"a1","title":"One","link":"https://example.com/1","author":"Desk","published":"2027-01-04T14:00:00.000Z","updated":null,
			"summary":"<p>Hi</p>","content":"","categories":["x"],"enclosures":[{"url":"https://example.com/1.mp3","type":"audio/mpeg"}]}]}`},
		{"Atom", `std.parse_feed(input).items`, atom, `[{"id":"urn:1","title":"A & B","link":"https://example.com/1","author":"Desk",
			"published":"2027-01-04T09:00:00.000Z","updated":"2027-01-04T09:00:00.000Z","summary":"1 &lt; 2","content":"<div>Hi <b>you</b></div>","categories":[],"enclosures":[]}]`},
		{"RSS 1, with a zone that is not known", `std.parse_feed(input).items.map((item) => [item.id, item.published])`,
			`<rdf:RDF><channel/><item rdf:about="u"><pubDate>Mon, 4 Jan 2027 09:00:00 IST</pubDate></item></rdf:RDF>`, `[["u",null]]`},
		{"extensions, which a replay must not see", `std.parse_feed(input).items.map(({id, link, content, enclosures, ...rest}) => rest)`,
			`<rss xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd" xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><item><title>One</title>
			<itunes:summary>S</itunes:summary><itunes:author>A</itunes:author><itunes:keywords>k</itunes:keywords><dc:subject>d</dc:subject>
			<dc:date>2027-01-04T09:00:00Z</dc:date></item></channel></rss>`,
			`[{"title":"One","author":"","published":"2027-01-04T09:00:00.000Z","updated":null,"summary":"","categories":[]}]`},
		{"an unclosed br", `std.parse_feed(input).items.map((item) => [item.title, item.summary])`,
			`<rss><channel><item><description>a<br>b<br>c</description><title>One</title></item><item><title>Two</title></item></channel></rss>`, `[["One","a<br>b<br>c"],["Two",""]]`},
		{"JSON Feed", `std.parse_feed(input).items`, `{"version":"https://jsonfeed.org/version/1.1","authors":[{"name":"Desk"}],"items":[
			{"id":"1","url":"https://example.com/1","content_text":"1 < 2","date_published":"2027-01-04T10:00:00+01:00","tags":["x"]}]}`,
			`[{"id":"1","title":"","link":"https://example.com/1","author":"Desk","published":"2027-01-04T09:00:00.000Z","updated":null,
			"summary":"","content":"1 &lt; 2","categories":["x"],"enclosures":[]}]`},
		{"RSS ids and authors", `((items) => [items[0].id === std.sha256("A\nB\n2027-01-04"), items[0].author, items[1].link])(std.parse_feed(input).items)`,
			`<rss><channel><item><title>A</title><description>B</description><pubDate>2027-01-04</pubDate><author>jo@example.com (Jo)</author></item>
			<item><guid>https://example.com/2</guid></item></channel></rss>`, `[true,"jo@example.com (Jo)","https://example.com/2"]`},
		{"a long prolog and a relative xml:base", `std.parse_feed(input, { url: "https://example.com/a/feed" }).items[0].link`,
			"<!--" + strings.Repeat("x", 9000) + `--><feed xml:base='blog/'><entry><link href="1"/></entry></feed>`, `"https://example.com/a/blog/1"`},
		{"Atom ids and categories", `std.parse_feed(input).items.map((item) => [item.id, item.link, item.categories])`,
			`<feed xml:base="https://example.com/a/"><entry><id>7</id><link href="b"/><category term="go" label="Go"/></entry></feed>`, `[["7","https://example.com/a/b",["go"]]]`},

		{"untrusted Markdown", `std.markdown_to_html(input)`, "<script>a</script> [b](JavaScript:c) [d](java&#115;cript:e) <javascript:f> ![g](https://example.com/\"x)",
			`"<p>&lt;script&gt;a&lt;/script&gt; <a href=\"\">b</a> <a href=\"\">d</a> <a href=\"\">javascript:f</a> <a href=\"https://example.com/%22x\">g</a></p>\n"`},
		{"tables and images", `std.markdown_to_html(input, { images: true }).replaceAll("\n", "")`, "|a|\n|-|\n|![b](c.png)|",
			`"<table><thead><tr><th>a</th></tr></thead><tbody><tr><td><img src=\"c.png\" alt=\"b\"></td></tr></tbody></table>"`},
		{"escaping", `[input, null, 0].map(std.escape_html)`, `<a b="c">&'`, `["&lt;a b=&#34;c&#34;&gt;&amp;&#39;","","0"]`},
		// The digests are those of FIPS 180-4's example and of RFC 4231's second case.
		{"digests", `[std.sha256("abc"), std.sha256(new Uint8Array([0, 97, 98, 99]).subarray(1), { encoding: "base64url" }), std.hmac("Jefe", input)]`, "what do ya want for nothing?",
			`["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad","ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0",
			"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.JSONEq(t, c.expected, requireOutput(t, evaluateStd(t, c.expression, c.input)))
		})
	}
}

func TestStdErrors(t *testing.T) {
	const invalid = "invalid_argument"
	for _, c := range []struct{ expression, input, code, message string }{
		{`std.parse_csv(input)`, "day,n\n01/02/2027,1", invalid, "is ambiguous"},
		{`std.parse_csv(input)`, "a,b\n1,2\n\"x,3\n\"y\",4\n", invalid, "line 3 opens a double quote"},
		{`std.parse_csv(input)`, "a,b\n" + strings.Repeat("1,2\n", 300) + "1,2,,,5", invalid, "line 302 has more cells"},
		{`std.parse_csv(input, { text: ["c"] })`, "a,b\n1,2", invalid, "the columns are a, b"},
		{`std.parse_csv(new Uint8Array([97, 228, 10]))`, "", invalid, "not UTF-8"},
		{`std.parse_csv(Promise.resolve(""))`, "", invalid, "is an await missing?"},
		{`std.to_csv([{ a: 0 / 0 }])`, "", "invalid_value", "is NaN"},
		{`std.parse_html("").select("a[")`, "", invalid, "not a CSS selector"},
		{`std.parse_html(input)`, strings.Repeat("<div>", 600), "limit_exceeded", "512"},
		{`std.parse_xml(input)`, `<!DOCTYPE a [<!ENTITY x SYSTEM "outside.txt">]><a>&x;</a>`, invalid, "&x;"},
		{`std.parse_xml(input)`, "<a>\n<b></a>", invalid, "line 2: </a> does not close"},
		{`std.parse_xml(input)`, strings.Repeat("<a>", 300), "limit_exceeded", "200 levels"},
		{`std.parse_feed(input)`, "<html></html>", invalid, "root element is <html>"},
		{`std.parse_feed(input)`, "<rss><channel><item>", invalid, "ends inside <item>"},
		{`std.parse_feed(input)`, `{"error":"not found"}`, invalid, "not a JSON Feed"},
		{`std.parse_feed(input)`, "<rss></rss>", invalid, "root element is <rss>"},
		{`std.markdown_to_html(input)`, strings.Repeat("[a](", 30_000), "limit_exceeded", "too many links"},
		{`std.hmac("a", "b", { algorithm: "md5" })`, "", invalid, `"sha512"`},
	} {
		t.Run(c.message, func(t *testing.T) {
			failure := evaluateStd(t, c.expression, c.input).End.Failure
			require.NotNil(t, failure)
			assert.Equal(t, c.code, failure.Code)
			assert.Contains(t, failure.Message, c.message)
			assert.Equal(t, 2, failure.Line)
		})
	}
}

func TestCSVRoundTrip(t *testing.T) {
	runTurn := sandbox.InProcess(bundle(t, importStd, `return JSON.stringify(std.parse_csv(std.to_csv(input), { text: true })) === JSON.stringify(input);`))
	cell := rapid.StringMatching(`['=+@a"é][a,;"\n' ]{0,5}[a"]`)
	seeded.Check(t, 300, func(r *rapid.T) {
		rows := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) map[string]string {
			return map[string]string{"first": cell.Draw(r, "first"), "second": cell.Draw(r, "second")}
		}), 1, 4).Draw(r, "rows")
		assert.Equal(r, "true", requireOutput(t, runTurn(newBegin(t, rows))))
	})
}
