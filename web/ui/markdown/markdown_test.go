package markdown

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRenderNeutralizesScriptsAndRemoteResources(t *testing.T) {
	for text, expected := range map[string]string{
		"a <img src=x onerror=f()> b":       "<p>a &lt;img src=x onerror=f()&gt; b</p>",
		"<script>\nf()\n</script>":          "<code>&lt;script&gt;\nf()\n&lt;/script&gt;</code>",
		"[a](javascript:f())":               "<p>a</p>",
		"[a](java&#115;cript:f())":          "<p>a</p>",
		"<javascript:f()>":                  "<p>javascript:f()</p>",
		"[a](//example.com)":                "<p>a</p>",
		"![cat](https://example.com/c.png)": `rel="noopener noreferrer nofollow">Image: cat</a>`,
		`[a](https://example.com/"x)`:       `href="https://example.com/%22x"`,
		"```py\nif a<b: f('<') # c\n```":    `<span class="k">if</span> a&lt;b: <span class="nf">f</span>(<span class="s">&#39;&lt;&#39;</span>)<span class="c"> # c</span>`,
	} {
		var html strings.Builder
		require.NoError(t, Render(text).Render(t.Context(), &html))
		assert.Contains(t, html.String(), expected)
	}
}
