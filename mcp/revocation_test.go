package mcp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/mcp"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

// forEachRevocation runs test with a member's key or token, and a function that ends its access.
func forEachRevocation(t *testing.T, test func(t *testing.T, s *apptest.Server, secret string, revoke func())) {
	const email = "member@example.com"
	for _, revoked := range []string{"key", "grant", "membership"} {
		t.Run(revoked, func(t *testing.T) {
			s := apptest.New(t)
			member, err := s.Accounts.AdminAccess(email, apptest.Scope)
			require.NoError(t, err)
			session := accounttest.SignedIn(t, s.Accounts, email)
			secret := createAccessToken(t, s, email, account.AllScopes...)
			grants, err := s.OAuth.ListGrants(session)
			require.NoError(t, err)
			revoke := func() error { return s.OAuth.RevokeGrant(session, grants[0].ID) }
			switch revoked {
			case "key":
				secret, err = s.Accounts.CreateKey(member, "revoked", account.AllScopes)
				require.NoError(t, err)
				keys, err := s.Accounts.ListKeys(member)
				require.NoError(t, err)
				index := slices.IndexFunc(keys, func(key account.APIKey) bool { return key.Name == "revoked" })
				revoke = func() error { return s.Accounts.RevokeKey(s.Access, keys[index].ID) }
			case "membership":
				revoke = func() error { return s.Accounts.RemoveMember(s.Access, member.Actor().Person) }
			}
			test(t, s, secret, sync.OnceFunc(func() { assert.NoError(t, revoke()) }))
		})
	}
}

// revokingReader calls revoke before its first read, which is after the request was authorized.
type revokingReader struct {
	io.Reader
	revoke func()
}

func (r revokingReader) Read(p []byte) (int, error) {
	r.revoke()
	return r.Reader.Read(p)
}

func TestUploadURLEndsWithItsGrantorsAccess(t *testing.T) {
	forEachRevocation(t, func(t *testing.T, s *apptest.Server, secret string, revoke func()) {
		client := apptest.Connect(t, s.URL+"/mcp/tools", secret)
		requestURL := func() string {
			return client.Call("file_put", apptest.Args{"name": "a.txt", "upload": true}).Get("upload_url").Str
		}
		before, during, after := requestURL(), requestURL(), requestURL()
		status, _ := apptest.Post(t, before, "original")
		require.Equal(t, http.StatusOK, status)

		reply := httptest.NewRecorder()
		s.Handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPut, during, revokingReader{strings.NewReader("during"), revoke}))
		assert.Equal(t, http.StatusNotFound, reply.Code)
		status, _ = apptest.Post(t, after, "after")
		assert.Equal(t, http.StatusNotFound, status)
		assert.Contains(t, s.Read("/files").Raw, computeHash("original"))
	})
}

func TestImportInProgressEndsWithItsCallersAccess(t *testing.T) {
	forEachRevocation(t, func(t *testing.T, s *apptest.Server, secret string, revoke func()) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+mcp.TransferPath+apptest.Scope+"/orders", revokingReader{strings.NewReader("n\n1\n"), revoke})
		request.Header.Set("Authorization", "Bearer "+secret)
		reply := httptest.NewRecorder()
		s.Handler.ServeHTTP(reply, request)
		assert.Equal(t, http.StatusNotFound, reply.Code, reply.Body.String())
		assert.NotContains(t, s.Read("/records").Raw, "orders")
	})
}

func TestDerivedKeysEndWithTheirAncestor(t *testing.T) {
	forEachRevocation(t, func(t *testing.T, s *apptest.Server, secret string, revoke func()) {
		child := apptest.Connect(t, s.URL+"/mcp/tools", secret).Call("workspace_create", apptest.Args{"name": "child"})
		grandchild := apptest.Connect(t, s.URL+"/mcp/tools", child.Get("api_key").Str).
			Call("workspace_create", apptest.Args{"scope": child.Get("scope").Str, "name": "grandchild"})
		revoke()
		for _, key := range []string{child.Get("api_key").Str, grandchild.Get("api_key").Str} {
			_, err := s.Accounts.AuthenticateKey(key)
			assert.Error(t, err)
		}
	})
}
