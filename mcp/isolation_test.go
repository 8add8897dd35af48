package mcp_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/oauth/account"
	webrequest "croft/web/request"
)

// principal is a user or key with an MCP client and a browser. home is its own workspace.
type principal struct {
	app     *apptest.Client
	browser *http.Client
	bearer  string
	home    string
}

// outcome is the response that a principal observes. Its code is empty on success.
type outcome struct{ code, text string }

// endpoint is one tool, resource template or route.
type endpoint struct {
	name, kind string
	// A scoped endpoint names a workspace. The others belong to the server or to the principal.
	isScoped, isMutating bool
	send                 func(v principal, scope string, ids targets) outcome
}

func listMCPEndpoints(t *testing.T, client *apptest.Client) (endpoints []endpoint) {
	listed := listTools(t, client)
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		endpoints = append(endpoints, endpoint{name, "tool", true, !listed[name].Annotations.ReadOnlyHint, func(v principal, scope string, ids targets) outcome {
			result, err := v.app.Session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: ids.buildArguments(t, listed[name], scope)})
			require.NoError(t, err)
			seen := outcome{text: result.Content[0].(*sdk.TextContent).Text}
			if result.IsError {
				seen.code = gjson.Get(seen.text, "error.code").Str
			}
			return seen
		}})
	}
	for template, err := range client.Session.ResourceTemplates(t.Context(), nil) {
		require.NoError(t, err)
		pattern := template.URITemplate
		endpoints = append(endpoints, endpoint{pattern, "resource", strings.Contains(pattern, "{org}"), false, func(v principal, scope string, ids targets) outcome {
			uri := ids.expandPattern(t, pattern, scope)
			text, code := v.app.TryRead(uri)
			if code != "" {
				_, err := v.app.Session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri})
				text = err.Error()
			}
			return outcome{code, text}
		}})
	}
	return endpoints
}

func listWebEndpoints(t *testing.T, s *apptest.Server) (endpoints []endpoint) {
	for _, route := range s.Web.ListRoutes() {
		if !strings.Contains(strings.TrimSuffix(route.Pattern, "{$}"), "{") {
			continue // it has no variable that could name another user's resource
		}
		scoped := route.Audience == webrequest.WorkspaceMembers || strings.Contains(route.Pattern, "{org}") || strings.Contains(route.Pattern, "/orgs/")
		send := func(v principal, scope string, ids targets) outcome {
			if route.Audience == webrequest.Anyone {
				s.Clock.Advance(time.Second) // to stay within the rate limit
			}
			return v.sendRequest(t, route.Method, s.URL+ids.expandPattern(t, route.Pattern, scope))
		}
		endpoints = append(endpoints, endpoint{route.Method + " " + route.Pattern, "page", scoped, route.Method != http.MethodGet, send})
	}
	return endpoints
}

func (v principal) sendRequest(t *testing.T, method, address string) outcome {
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+v.bearer)
	response, err := v.browser.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	var page []byte
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		page, err = io.ReadAll(response.Body)
		require.NoError(t, err)
	}
	switch {
	case strings.HasPrefix(response.Header.Get("Location"), "/signin"):
		return outcome{code: "sign in"}
	case response.StatusCode == http.StatusNotFound:
		return outcome{"not_found", string(page)}
	case response.StatusCode >= http.StatusBadRequest:
		return outcome{response.Status, string(page)}
	}
	return outcome{text: string(page)}
}

// newPrincipal signs email in over OAuth and in the browser. With no email, it has only an API key.
func newPrincipal(t *testing.T, s *apptest.Server, email, home string) principal {
	jar, _ := cookiejar.New(nil) // New never returns an error
	v := principal{home: home, browser: &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	var err error
	v.bearer, err = s.Accounts.AdminKey(cmp.Or(email, apptest.Owner), home)
	require.NoError(t, err)
	if email != "" {
		link, err := s.Accounts.AdminLogin(email)
		require.NoError(t, err)
		require.Empty(t, v.sendRequest(t, http.MethodPost, link).code)
		v.bearer = createAccessToken(t, s, email, account.AllScopes...)
	}
	v.app = apptest.Connect(t, s.URL+"/mcp/tools", v.bearer)
	return v
}

// TestIsolation discovers every tool, resource template and route, and fails on an argument that it cannot fill.
func TestIsolation(t *testing.T) {
	s := apptest.New(t)
	seeded, absent := seedTargets(t, s), newAbsentTargets()
	owner := newPrincipal(t, s, apptest.Owner, apptest.Scope)
	endpoints := append(listMCPEndpoints(t, owner.app), listWebEndpoints(t, s)...)

	removedMember, err := s.Accounts.AdminAccess("removed@example.com", apptest.Scope)
	require.NoError(t, err)
	nonMembers := map[string]principal{
		"another org's member":       newPrincipal(t, s, "rival@example.com", "rival/main"),
		"another workspace's member": newPrincipal(t, s, "sibling@example.com", "acme/sibling"),
		"another workspace's key":    newPrincipal(t, s, "", "acme/keyed"),
		"a removed member":           newPrincipal(t, s, "removed@example.com", "removed/main"),
	}
	nonMembers["a removed member"].app.Read("")
	require.NoError(t, s.Accounts.RemoveMember(s.Access, removedMember.Actor().Person))

	readAllResources := func() map[string]outcome {
		read := map[string]outcome{}
		for _, target := range endpoints {
			if target.kind == "resource" {
				read[target.name] = target.send(owner, apptest.Scope, seeded)
			}
		}
		return read
	}
	before := readAllResources()

	for who, v := range nonMembers {
		for _, target := range endpoints {
			label := fmt.Sprint(who, " at ", target.name)
			// A member of the org may see the org and its members.
			isOrgMember := v.home == "acme/sibling" && target.kind == "page"
			if target.isScoped && (!isOrgMember || strings.Contains(target.name, "{ws}")) {
				actual := target.send(v, apptest.Scope, seeded)
				assert.Contains(t, []string{"not_found", "sign in"}, actual.code, label)
				assert.Equal(t, target.send(v, "nowhere/absent", absent), actual, label)
			}
			if isOrgMember && (strings.Contains(target.name, "/members/") || target.isScoped && !strings.Contains(target.name, "{ws}")) {
				continue
			}
			// Request the same ids and names from the principal's own workspace.
			actual := target.send(v, v.home, seeded)
			assert.NotContains(t, actual.text, confidential, label)
			assert.Equal(t, target.send(v, v.home, absent).code, actual.code, label)
		}
	}

	guarded := map[string]bool{}
	for _, scope := range account.AllScopes {
		limited := principal{app: connectOAuthClient(t, s, apptest.Owner, listScopesExcept(scope)...)}
		listed := listTools(t, limited.app)
		for _, target := range endpoints {
			hidden := target.kind == "tool" && listed[target.name] == nil
			if target.kind == "page" || target.isMutating && !hidden {
				continue
			}
			if actual := target.send(limited, apptest.Scope, seeded); hidden || actual.code == account.InsufficientScope {
				guarded[target.name] = true
				assert.Equal(t, account.InsufficientScope, actual.code, "%s without %s", target.name, scope)
				assert.Equal(t, target.send(limited, apptest.Scope, absent), actual, "%s without %s", target.name, scope)
			}
		}
	}
	// An endpoint that needs no scope, such as the overview, must omit everything that the caller may not read.
	unscoped := principal{app: connectOAuthClient(t, s, apptest.Owner, account.WorkspacesWrite)}
	for _, target := range endpoints {
		if target.kind != "page" && !guarded[target.name] {
			assert.False(t, target.isMutating, "%s needs no scope", target.name)
			assert.NotRegexp(t, confidential+"|"+seeded.run+`|"name":"seeded"`, target.send(unscoped, apptest.Scope, seeded).text, target.name)
		}
	}
	assert.Equal(t, before, readAllResources(), "the workspace is as it was")

	// The rejections above are meaningful only if the same requests succeed for the owner.
	rank := func(target endpoint) int {
		if !target.isMutating {
			return 0
		}
		return 1 + strings.Count(target.name, "delete")
	}
	slices.SortStableFunc(endpoints, func(a, b endpoint) int { return rank(a) - rank(b) })
	for _, target := range endpoints {
		if target.isScoped && (target.kind != "page" || !target.isMutating) {
			actual := target.send(owner, apptest.Scope, seeded)
			assert.NotContains(t, []string{"not_found", "sign in", "internal", account.InsufficientScope}, actual.code, "the owner at %s: %s", target.name, actual.text)
		}
	}
}
