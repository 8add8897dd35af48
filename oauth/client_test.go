package oauth

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
)

func TestRegistration(t *testing.T) {
	f := newFixture(t, Options{})
	for _, uri := range []string{"javascript:alert(1)", "JavaScript://%0aalert(1)", "data:text/html,x", "file:///x", "http://app.example/cb", "https:///cb", "/cb", callback + "#x"} {
		f.assertError("invalid_redirect_uri", f.registerPublic(callback, uri))
	}
	f.assertError("invalid_redirect_uri", f.registerPublic())
	for _, change := range []object{
		{"grant_types": []string{"client_credentials"}},
		{"response_types": []string{"token"}},
		{"token_endpoint_auth_method": "private_key_jwt"},
		{"client_name": 7},
		{"client_name": strings.Repeat("x", maxBodyBytes)},
	} {
		change["redirect_uris"] = []string{callback}
		f.assertError("invalid_client_metadata", f.registerClient(change))
	}

	registered := f.registerClient(object{
		"client_name": "My\u202e\napp", "redirect_uris": []string{"com.example.app:/cb"}, "token_endpoint_auth_method": "none",
		"grant_types": []string{"authorization_code", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
	})
	assert.Equal(t, http.StatusCreated, registered.Code)
	assert.Equal(t, []any{"authorization_code", "refresh_token"}, registered.body["grant_types"])
	assert.Equal(t, "My app", registered.getString("client_name"))
	assert.NotContains(t, registered.body, "client_secret")
}

func TestClientWithASecret(t *testing.T) {
	f := newFixture(t, Options{})
	registered := f.registerClient(object{"redirect_uris": []string{callback}})
	f.clientID = registered.getString("client_id")
	code, secret := f.approve(), registered.getString("client_secret")
	f.assertError("invalid_client", f.exchange(code))
	f.assertError("invalid_client", f.exchange(code, "client_secret", "wrong"))
	tokens := f.requireOK(f.exchange(code, "client_secret", secret))
	f.requireOK(f.send(http.MethodPost, "/oauth/token", "grant_type=refresh_token&refresh_token="+tokens.getString("refresh_token"),
		"Content-Type", formType, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(f.clientID+":"+secret))))
}

func TestRegistrationsAreBounded(t *testing.T) {
	f := newFixture(t, Options{})
	f.approve()
	var last response
	for range 60 {
		last = f.registerPublic(callback)
	}
	assert.Equal(t, http.StatusTooManyRequests, last.Code)
	assert.Equal(t, "10", last.Header().Get("Retry-After"))

	require.NoError(t, f.db.Update(func(tx *kv.Tx) error {
		for i := range maxUnapprovedClients {
			addClient(tx, client{ID: strconv.Itoa(i)})
		}
		assert.Len(t, clients.ListRows(tx, nil), maxUnapprovedClients+1)
		return nil
	}))
	f.requireOK(f.exchange(f.approve()))
}

func TestMetadataDocuments(t *testing.T) {
	changes := map[string]object{
		"/good":       {},
		"/choice":     {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": []string{"private_key_jwt", "none"}},
		"/impostor":   {"client_id": "https://app.example/client"},
		"/nameless":   {"client_name": ""},
		"/secret":     {"token_endpoint_auth_method": "client_secret_post"},
		"/javascript": {"redirect_uris": []string{callback, "javascript:1"}},
		"/huge":       {"padding": strings.Repeat("x", maxBodyBytes)},
		"/moved":      {},
		"/published":  {"client_secret": "for all to read"},
	}
	var fetches atomic.Int32
	host := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		if r.URL.String() == "/moved" {
			http.Redirect(w, r, "/moved?here", http.StatusFound)
			return
		}
		metadata := object{
			"client_id": "https://" + r.Host + r.URL.Path, "client_name": "App", "redirect_uris": []string{callback},
			"grant_types": []string{"authorization_code", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
		}
		maps.Copy(metadata, changes[r.URL.Path])
		w.Header().Set("Cache-Control", "public, max-age=60")
		assert.NoError(t, json.NewEncoder(w).Encode(metadata))
	}))
	defer host.Close()
	f := newFixture(t, Options{HTTP: host.Client()})

	for _, path := range []string{"/impostor", "/nameless", "/secret", "/published", "/javascript", "/huge", "/moved", "", "/", "/a/../good", "/good#x"} {
		request, err := f.readAuthorization("client_id", host.URL+path)
		assert.Nil(t, request, path)
		assert.Equal(t, "invalid_client", apierror.GetCode(err), path)
	}
	for _, path := range []string{"/choice", "/good"} {
		f.clientID = host.URL + path
		f.requireOK(f.refresh(f.requireOK(f.exchange(f.approve()))))
	}

	fetches.Store(0)
	request, err := f.readAuthorization()
	require.NoError(t, err)
	assert.Equal(t, host.Listener.Addr().String(), request.Publisher)
	assert.Zero(t, fetches.Load())
	f.fakeClock.Advance(time.Minute)
	f.approve()
	assert.EqualValues(t, 1, fetches.Load())
}
