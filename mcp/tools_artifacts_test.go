package mcp_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/oauth/account"
)

func TestArtifactVersions(t *testing.T) {
	s := apptest.New(t)
	first := s.Call("artifact_create", apptest.Args{"title": "Sales", "html": "<p>one", "visibility": "link", "reads": apptest.Args{"documents": []string{"a"}}})
	id := first.Get("artifact_id").Str
	second := s.Call("artifact_update", apptest.Args{"artifact_id": id, "html": "<p>two", "reads": apptest.Args{}, "expected_hash": first.Get("hash").Str})
	assert.Equal(t, first.Get("share_url").Str, second.Get("share_url").Str)
	s.RequireError("conflict", "artifact_update", apptest.Args{"artifact_id": id, "html": "<p>lost", "expected_hash": first.Get("hash").Str})
	assert.EqualValues(t, 2, s.Call("artifact_update", apptest.Args{"artifact_id": id, "html": "<p>two", "visibility": "members"}).Get("version").Int())

	restored := s.Call("artifact_update", apptest.Args{"artifact_id": id, "restore_version": 1})
	assert.Equal(t, first.Get("hash").Str, restored.Get("hash").Str)
	assert.False(t, restored.Get("share_url").Exists(), "a restore does not share the page again")
	assert.JSONEq(t, `["<p>one", ["a"], [3, 2, 1]]`, s.Read("/artifacts/"+id).Get("[html,reads.documents,versions.#.version]").Raw)
	assert.Equal(t, "<p>two", s.Read("/artifacts/"+id+"/versions/2").Get("html").Str)
	assert.Equal(t, "Sales", s.Read("").Get("artifacts.0.title").Str)
	s.RequireError("invalid_argument", "artifact_update", apptest.Args{"artifact_id": id, "restore_version": 4})

	assert.True(t, s.Call("artifact_delete", apptest.Args{"artifact_id": id}).Get("deleted").Bool())
	s.RequireError("not_found", "artifact_update", apptest.Args{"artifact_id": id, "restore_version": 1})
	assert.Empty(t, s.Read("/artifacts").Get("artifacts").Array())
}

func TestALargePageIsReadInParts(t *testing.T) {
	s, html := apptest.New(t), strings.Repeat("<p>é", 30_000)
	part := s.Read("/artifacts/" + s.Call("artifact_create", apptest.Args{"title": "Long", "html": html}).Get("artifact_id").Str).Get("html")
	var fullText strings.Builder
	for fullText.WriteString(part.Get("text").Str); part.Get("truncated").Bool(); fullText.WriteString(part.Get("text").Str) {
		part = s.Read(part.Get("rest").Str)
	}
	assert.Equal(t, html, fullText.String())
}

func TestBadPagesAreRefusedWithTheCause(t *testing.T) {
	s := apptest.New(t)
	query := func(sql string) apptest.Args {
		return apptest.Args{"reads": apptest.Args{"queries": apptest.Args{"q": sql}}}
	}
	for _, c := range []struct {
		code, expectedMessage string
		args                  apptest.Args
	}{
		{"sql_not_allowed", `query "q"`, query("CREATE TABLE t (n INT)")},
		{"sql_error", "absent", query("FROM absent")},
		{"invalid_argument", "reads", apptest.Args{"reads": apptest.Args{"streams": []string{"a"}}}},
		{"invalid_argument", "workflow", apptest.Args{"hooks": []apptest.Args{{"hook": "a"}}}},
		{"invalid_argument", "visibility", apptest.Args{"visibility": "public"}},
		{"invalid_argument", "title", apptest.Args{"title": " "}},
		{"limit_exceeded", "5 MB", apptest.Args{"html": strings.Repeat("x", 5<<20+1)}},
		{"invalid_argument", "line 2 of the html", apptest.Args{"html": "<p>\n<iframe SRCDOC ='x'>"}},
	} {
		args := apptest.Args{"title": "x", "html": "x"}
		maps.Copy(args, c.args)
		assert.Contains(t, s.RequireError(c.code, "artifact_create", args).Get("message").Str, c.expectedMessage)
	}
	assert.Empty(t, s.Read("/artifacts").Get("artifacts").Array())
}

func TestArtifactDeclarationsCannotEscalateScopes(t *testing.T) {
	s := apptest.New(t)
	for needs, declared := range map[account.Scope]apptest.Args{
		account.DataRead:  {"reads": apptest.Args{"files": []string{"a"}}},
		account.RunsWrite: {"hooks": []apptest.Args{{"workflow": "w", "hook": "h"}}},
	} {
		limited := s.ConnectWithScopes(listScopesExcept(needs)...)
		maps.Copy(declared, apptest.Args{"title": "x", "html": "x", "visibility": "link"})
		limited.RequireError(account.InsufficientScope, "artifact_create", declared)
		id := s.ConnectWithScopes(account.ArtifactsWrite, needs).Call("artifact_create", declared).Get("artifact_id").Str
		require.True(t, s.Read("/artifacts/"+id).Get("share_url").Exists())
		assert.False(t, limited.Read("/artifacts/"+id).Get("share_url").Exists())
		limited.RequireError(account.InsufficientScope, "artifact_update", apptest.Args{"artifact_id": id, "html": "y"})
		limited.RequireError(account.InsufficientScope, "artifact_update", apptest.Args{"artifact_id": id, "rotate_link": true})
		limited.Call("artifact_update", apptest.Args{"artifact_id": id, "visibility": "members"})
		limited.RequireError(account.InsufficientScope, "artifact_update", apptest.Args{"artifact_id": id, "visibility": "link"})
	}
}
