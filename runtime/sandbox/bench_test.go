package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	"croft/runtime/sandbox"
)

func benchmarkRun(b *testing.B, imports, body string, input any) {
	runTurn, start := sandbox.InProcess(bundle(b, imports, body)), newBegin(b, input)
	b.ReportAllocs()
	for b.Loop() {
		requireOutput(b, runTurn(start))
	}
}

func BenchmarkRun(b *testing.B) {
	b.Run("plain", func(b *testing.B) { benchmarkRun(b, "", `return 1;`, nil) })
	b.Run("Date", func(b *testing.B) { benchmarkRun(b, "", `return new Date(0);`, nil) })
	b.Run("toLocaleString", func(b *testing.B) { benchmarkRun(b, "", `return (1234.5).toLocaleString();`, nil) })
	b.Run("URL", func(b *testing.B) { benchmarkRun(b, "", `return new URL("https://example.com/?a=1").host;`, nil) })
}

// BenchmarkValues measures the JSON decoding of a run's input and the encoding of its output.
func BenchmarkValues(b *testing.B) {
	rows := make([]map[string]any, 20_000)
	for i := range rows {
		rows[i] = map[string]any{"id": i, "name": "Doe, J", "total": 12.5, "tags": []string{"a", "b"}}
	}
	for name, input := range map[string]any{"rows": rows, "text": strings.Repeat("A line of \"text\" in a document.\n", 100_000)} {
		b.Run(name, func(b *testing.B) { benchmarkRun(b, "", `return input;`, input) })
	}
}

// BenchmarkStd shows whether ten times the input costs ten times as much.
func BenchmarkStd(b *testing.B) {
	const markdown = "## Title\n\nSome *text* with [a link](https://example.com).\n\n"
	const row = `<tr><td class="a"><b>x</b></td><td><a href="/y">y</a></td></tr>`
	for _, c := range []struct{ name, call, before, repeated, after string }{
		{"csv", `std.parse_csv(input)`, "id,name,total,day\n", "17,\"Doe, J\",12.50,2027-01-04\n", ""},
		{"select", `std.parse_html(input).select("tr td.a").map((cell) => cell.text())`, "<table>", row, ""},
		{"table-to-markdown", `std.parse_html(input).markdown()`, "<table>", row, ""},
		{"prose-to-markdown", `std.parse_html(input).markdown()`, "", "<p>Some <b>text</b> and <a href=/y>a link</a>.</p>", ""},
		{"feed", `std.parse_feed(input)`, "<rss><channel>", "<item><title>A</title><link>https://example.com/a</link></item>", "</channel></rss>"},
		{"markdown", `std.markdown_to_html(input)`, "", markdown, ""},
	} {
		for _, count := range []int{2_000, 20_000} {
			b.Run(fmt.Sprint(c.name, "/", count), func(b *testing.B) {
				benchmarkRun(b, importStd, c.call+";", c.before+strings.Repeat(c.repeated, count)+c.after)
			})
		}
	}
}
