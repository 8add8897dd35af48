// Package webtest provides servers and HTTP clients for the tests of the pages.
package webtest

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"croft/agent"
	"croft/assets/artifact"
	"croft/assets/file"
	"croft/internal/secret"
	"croft/kv"
	"croft/kv/kvtest"
	"croft/oauth"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/runtime"
	"croft/runtime/connector"
	"croft/runtime/engine"
	"croft/runtime/replay"
	"croft/runtime/workflow"
	"croft/web"
	"croft/web/request"
)

// OwnerEmail is the address of the owner of accounttest's workspaces.
const OwnerEmail = accounttest.Email

// Site serves the pages and the OAuth endpoints on a loopback port, with a fake clock and no workers.
type Site struct {
	*web.Server
	t       *testing.T
	DB      *kv.DB
	clock   *clockwork.FakeClock
	mailbox accounttest.Mailbox
}

// NewSite starts a Site that stops when the test ends.
func NewSite(t *testing.T, options account.Options) *Site {
	mux := http.NewServeMux()
	listener := httptest.NewServer(mux)
	s := &Site{t: t, DB: kvtest.Open(t), clock: clockwork.NewFakeClockAt(time.Now())}
	t.Cleanup(listener.Close)
	options.URL, options.Mail = listener.URL, s.mailbox.Deliver
	accounts := account.New(s.DB, s.clock, options)
	oauthServer := oauth.New(s.DB, s.clock, accounts, oauth.Options{URL: listener.URL})
	connectors := connector.New(connector.Options{DB: s.DB, Clock: s.clock, Key: Must(secret.Load(t.TempDir())), BaseURL: listener.URL})
	engine := runtime.New(engine.Options{DB: s.DB, Clock: s.clock})
	t.Cleanup(func() { engine.Close(t.Context()) })
	chats := agent.New(agent.Options{DB: s.DB, Clock: s.clock, Engine: engine, Connectors: connectors})
	s.Server = Must(web.New(web.Services{
		URL: listener.URL, Clock: s.clock, Accounts: accounts, OAuth: oauthServer, Connectors: connectors,
		DB: s.DB, Engine: engine, Workflows: &workflow.Service{DB: s.DB, Connectors: connectors}, Replay: &replay.Service{DB: s.DB},
		Artifacts: &artifact.Service{DB: s.DB, Clock: s.clock}, Files: file.NewStore(s.DB, t.TempDir(), s.clock), Chats: chats,
	}))
	oauthServer.Mount(mux)
	mux.Handle("/", s.Server)
	return s
}

// Must returns value, or panics if err is set.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// GetLatestMail returns the last mail sent to email.
func (s *Site) GetLatestMail(email string) accounttest.Mail {
	return s.mailbox.GetNewest(s.t, s.Accounts, email)
}

// Client is a browser without scripts. It does not follow redirects.
type Client struct {
	site       *Site
	httpClient *http.Client
	Header     http.Header
}

// Response is an HTTP response without its Date header, so that two can be compared.
type Response struct {
	Status   int
	Location string
	Body     string // the page, with entities decoded
	Header   http.Header
}

// NewAnonymousClient returns a client without a session.
func (s *Site) NewAnonymousClient() *Client {
	return &Client{site: s, Header: http.Header{}, httpClient: &http.Client{
		Jar:           Must(cookiejar.New(nil)),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// SignIn returns a client signed in as email.
func (s *Site) SignIn(email string) *Client {
	client := s.NewAnonymousClient()
	require.Equal(s.t, http.StatusSeeOther, client.Post(Must(s.Accounts.AdminLogin(email))).Status)
	return client
}

// AddMember adds an address to a workspace as a plain member, and signs it in.
func (s *Site) AddMember(email, path string) (*Client, uuid.UUID) {
	id := Must(s.Accounts.AdminAccess(email, path)).Actor().Person
	return s.SignIn(email), id
}

// Get sends a GET request.
func (client *Client) Get(path string) Response { return client.Send(http.MethodGet, path) }

// Post submits a form. fields alternates names and values.
func (client *Client) Post(path string, fields ...string) Response {
	return client.Send(http.MethodPost, path, fields...)
}

// Send sends a request with fields as its form body.
func (client *Client) Send(method, path string, fields ...string) Response {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	httpRequest := Must(http.NewRequest(method, client.site.URL+strings.TrimPrefix(path, client.site.URL), strings.NewReader(form.Encode())))
	httpRequest.Header = client.Header.Clone()
	httpRequest.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.httpClient.Do(httpRequest)
	require.NoError(client.site.t, err)
	defer response.Body.Close()
	response.Header.Del("Date")
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return Response{Status: response.StatusCode, Header: response.Header}
	}
	return Response{response.StatusCode, response.Header.Get("Location"), html.UnescapeString(string(Must(io.ReadAll(response.Body)))), response.Header}
}

// RegisterOAuthClient discovers the server and registers with it, as an MCP client does.
func (s *Site) RegisterOAuthClient(name, redirect string) *oauth2.Config {
	metadata := Must(oauthex.GetAuthServerMeta(s.t.Context(), s.URL+"/.well-known/oauth-authorization-server", s.URL, nil))
	registered := Must(oauthex.RegisterClient(s.t.Context(), metadata.RegistrationEndpoint,
		&oauthex.ClientRegistrationMetadata{ClientName: name, RedirectURIs: []string{redirect}}, nil))
	return &oauth2.Config{
		ClientID: registered.ClientID, ClientSecret: registered.ClientSecret, RedirectURL: redirect,
		Endpoint: oauth2.Endpoint{AuthURL: metadata.AuthorizationEndpoint, TokenURL: metadata.TokenEndpoint},
	}
}

var wildcardPattern = regexp.MustCompile(`\{[^}]*\}`)

// ExpandPattern returns route's path in workspace, with id for every other wildcard.
func ExpandPattern(route request.Route, workspace, id string) string {
	return wildcardPattern.ReplaceAllString(strings.NewReplacer("{org}/{ws}", workspace, "{$}", "").Replace(route.Pattern), id)
}
