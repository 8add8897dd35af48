package std

import (
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func FuzzPagesAndFeeds(f *testing.F) {
	for _, seed := range []string{
		`<rss><channel><title>t</title><item><link>/a</link><pubDate>Mon, 04 Jan 2027 07:00:00 GMT</pubDate><enclosure url="b" length="1"/></item></channel></rss>`,
		`<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/x/"><entry><link href="a"/><content type="xhtml"><div><b>c</b></div></content></entry></feed>`,
		`{"version":"https://jsonfeed.org/version/1.1","items":[{"id":1,"authors":[null],"attachments":[{"url":"a"}]}]}`,
		`<base href="//b"><table><tr><th colspan=2>a<tr><td><a href=c>d</a></table><pre> e</pre><ol start=3><li><img src=f></ol>`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, xmlErr := ParseXML(source)
		_, feedErr := ParseFeed(source, "https://example.com/feed")
		page, pageErr := ParseHTML(source, "https://example.com/")
		if pageErr == nil {
			ExtractText(page)
			_, pageErr = RenderMarkdown(page)
		}
		for _, err := range []error{xmlErr, feedErr, pageErr} {
			require.True(t, err == nil || apierror.GetCode(err) != "", "%v", err)
		}
	})
}

func FuzzMarkdownRunsNoScript(f *testing.F) {
	for _, seed := range []string{"# a\n<script>b</script>", "[a](javascript:b) ![c](d) <javascript:e>", "[a]: JavaScript&#58;b\n\n[a]\n\n|a|\n|-|\n|<img onerror=b>|"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		source, err := MarkdownToHTML(markdown, false)
		if err != nil {
			return
		}
		page, err := ParseHTML(source, "")
		if err != nil {
			return
		}
		found, err := Select(page, `script, img, iframe, [onerror], [href^="javascript:" i]`, false)
		require.NoError(t, err)
		require.Empty(t, found, source)
	})
}
