package mcp_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/oauth/account"
)

func searchTitles(c *apptest.Client, query string) (titles []string) {
	for _, title := range c.Read("/search?q=" + url.QueryEscape(query)).Get("hits.#.title").Array() {
		titles = append(titles, title.Str)
	}
	return titles
}

func TestSearchQuerySyntax(t *testing.T) {
	s := apptest.New(t)
	s.Write("nightly-sync", `description: "Chases each unpaid invoice"`, `const sendReminder = 1; return sendReminder;`)
	s.Call("artifact_create", apptest.Args{"title": "Invoice totals", "html": `<style>p { color: teal }</style><p>Ca<b>fé</b> &amp; tea</p><p>東京都<script>unseen()</script>`})
	s.Call("data_put", apptest.Args{"name": "customers/a b?", "value": apptest.Args{"email": "ops@example.com", "note": "first\ninvoice (Q3)"}})
	const workflow, page, stored = "nightly-sync", "Invoice totals", "customers/a b?"
	for query, expected := range map[string][]string{
		"INVO": {page, workflow, stored}, "invoices": {page, workflow, stored}, "unpaid invoice": {workflow}, "nightly-sy": {workflow},
		"sendreminder": {workflow}, "reminder": {workflow}, "cafe": {page}, "東京": {page}, "tea": {page}, "ops@example.com": {stored},
		`+invoice -(q3)^ "first`: {stored}, "customer's note:*": {stored},
		"": nil, "*": nil, "/.*/": nil, "teal": nil, "unseen": nil, "kind:document": nil, "unpaid cafe": nil,
	} {
		assert.ElementsMatch(t, expected, searchTitles(s.Client, query), query)
	}
	hits := s.Read("/search?q=invoice").Get("hits").Array()
	assert.JSONEq(t, `["artifact", "Café & tea 東京都"]`, hits[0].Get("[kind,snippet]").Raw, "a title counts most")
	for _, hit := range hits {
		s.Read(hit.Get("uri").Str)
	}
	for scope, expected := range map[account.Scope][]string{account.ArtifactsRead: {page}, account.WorkflowsRead: {workflow}, account.DataRead: {stored}, account.RunsRead: nil} {
		assert.Equal(t, expected, searchTitles(s.ConnectWithScopes(scope), "invoice"))
	}
	s.Call("data_put", apptest.Args{"name": "long", "value": strings.Repeat("before ", 99) + "needle crhk_secret" + strings.Repeat(" after", 99)})
	assert.Regexp(t, `^…(before )+needle crhk_x+( after)+…$`, s.Read("/search?q=needle").Get("hits.0.snippet").Str)
	assert.Empty(t, searchTitles(s.Client, "crhk_sec"))
}

func TestSearchSeesEachWriteAtOnce(t *testing.T) {
	s := apptest.New(t)
	id := s.Call("artifact_create", apptest.Args{"title": "page", "html": "nothing"}).Get("artifact_id").Str
	for _, word := range []string{"apple", "birch", "apple"} {
		s.Call("data_put", apptest.Args{"name": "doc", "value": word})
		assert.Equal(t, []string{"doc"}, searchTitles(s.Client, word))
		s.Write("flow", "", "return '"+word+"';")
		assert.Len(t, searchTitles(s.Client, word), 2)
		s.Call("artifact_update", apptest.Args{"artifact_id": id, "html": word})
		assert.Len(t, searchTitles(s.Client, word), 3)
	}
	assert.Empty(t, searchTitles(s.Client, "birch"))
	s.Call("data_delete", apptest.Args{"name": "doc"})
	s.Call("artifact_delete", apptest.Args{"artifact_id": id})
	assert.Equal(t, []string{"flow"}, searchTitles(s.Client, "apple"))
}

func TestIndexIsPersistedSyncedRebuiltAndDropped(t *testing.T) {
	s := apptest.New(t)
	dir := filepath.Join(s.DataDir, "search", s.Access.Workspace().String())
	s.Call("data_put", apptest.Args{"name": "first", "value": "apple"})
	assert.NoDirExists(t, dir)
	require.Len(t, searchTitles(s.Client, "apple"), 1)
	sentinel := filepath.Join(dir, "witness")
	require.NoError(t, os.WriteFile(sentinel, nil, 0o600))
	s.Call("data_put", apptest.Args{"name": "second", "value": "apple"})
	s.Restart(0)
	assert.Len(t, searchTitles(s.Client, "apple"), 2)
	assert.FileExists(t, sentinel, "a sound index is not rebuilt")

	for _, pattern := range []string{"*.zap", "root.bolt", ""} {
		s.Stop()
		names, _ := filepath.Glob(filepath.Join(dir, pattern))
		require.NotEmpty(t, names)
		for _, name := range names {
			if content, err := os.ReadFile(name); err == nil {
				require.NoError(t, os.WriteFile(name, []byte(strings.ReplaceAll(string(content), "\x02", "\x03")), 0o600))
			} else {
				require.NoError(t, os.RemoveAll(name))
			}
		}
		s.Open()
		assert.Len(t, searchTitles(s.Client, "apple"), 2, pattern)
	}
	s.Call("workspace_create", apptest.Args{"name": "Spare"})
	require.NoError(t, s.Accounts.DeleteWorkspace(s.Access))
	assert.NoDirExists(t, dir)
}

func TestSearchFindsStreamsAndFilesAndQuotesOneLineOfCode(t *testing.T) {
	s := apptest.New(t)
	s.Write("sync", `description: "Copies orders"`, "const a = 1;\n  return 'kettle';")
	s.Call("records_append", apptest.Args{"stream": "march_sales", "rows": []apptest.Args{{"item": 1}}})
	s.Call("file_put", apptest.Args{"name": "reports/march 1.json", "text": "{}"})
	assert.ElementsMatch(t, []string{"march_sales", "reports/march 1.json"}, searchTitles(s.Client, "march"))
	for _, hit := range s.Read("/search?q=march").Get("hits").Array() {
		s.Read(hit.Get("uri").Str)
	}
	s.Call("records_append", apptest.Args{"stream": "march_sales", "rows": []apptest.Args{{"total": 1}}})
	for query, expected := range map[string]string{"total": "item, total", "sync": "Copies orders", "kettle": "return 'kettle';"} {
		assert.Equal(t, expected, s.Read("/search?q="+query).Get("hits.0.snippet").Str, query)
	}
}
