package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/browsertest"
	"croft/internal/mail/mailtest"
)

const (
	canarySecret   = "sk-PLANTED-4f9a7c"
	connectionsURL = "/" + apptest.Scope + "/connections"
)

// pageClient is an HTTP client with cookies. It follows redirects only within the server.
type pageClient struct {
	*server
	client *http.Client
}

// pageResponse holds the raw body in source, and the body with entities decoded in text.
type pageResponse struct {
	*http.Response
	source, text string
}

// newPageClient returns a client signed in as email, or an anonymous one if email is empty.
func (s *server) newPageClient(email string) pageClient {
	client := pageClient{s, newCookieClient()}
	client.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if !strings.HasPrefix(next.URL.String(), s.url+"/") {
			return http.ErrUseLastResponse
		}
		return nil
	}
	if email != "" {
		client.post(s.createSignInLink(email))
	}
	return client
}

func (r pageClient) get(address string) pageResponse {
	return r.readResponse(r.client.Get(r.url + strings.TrimPrefix(address, r.url)))
}

// post takes pairs of names and values.
func (r pageClient) post(address string, fields ...string) pageResponse {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return r.readResponse(r.client.PostForm(r.url+strings.TrimPrefix(address, r.url), form))
}

func (r pageClient) readResponse(response *http.Response, err error) pageResponse {
	r.t.Helper()
	require.NoError(r.t, err)
	defer response.Body.Close()
	source, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return pageResponse{response, string(source), html.UnescapeString(string(source))}
}

func (s *server) adminConnect(provider, alias string, settings apptest.Args) {
	s.t.Helper()
	encoded, err := json.Marshal(settings)
	require.NoError(s.t, err)
	assert.NotContains(s.t, s.runCommand(string(encoded), "admin", "connect", "--scope", apptest.Scope, "--provider", provider, "--alias", alias), canarySecret)
}

// remoteAPI is a fake provider on loopback that logs its requests.
type remoteAPI struct {
	*http.ServeMux
	url        string
	requestLog outputBuffer
}

func newRemoteAPI(t *testing.T) *remoteAPI {
	api := &remoteAPI{ServeMux: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(&api.requestLog, "%s %s [%s]\n", r.Method, r.URL.Path, r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/json")
		api.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	api.url = server.URL
	return api
}

// serveFixed serves body at pattern, with "URL" replaced by the API's URL.
func (api *remoteAPI) serveFixed(pattern, body string) {
	api.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.ReplaceAll(body, "URL", api.url)) })
}

func newToolServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	server.AddTool(&mcp.Tool{Name: "stock", InputSchema: map[string]any{"type": "object"}}, nil)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func TestASecretIsSentOnlyToItsProvider(t *testing.T) {
	s, api, otherAPI := startServer(t).login(), newRemoteAPI(t), newRemoteAPI(t)
	api.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		credential := r.Header.Get("Authorization")
		w.Header().Set("X-Echo", credential)
		if r.URL.Path != "/v1/echo" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, `{"message":%q,"encoded":%q}`, credential, base64.StdEncoding.EncodeToString([]byte(credential)))
	})
	api.Handle("/v1/away", http.RedirectHandler(otherAPI.url, http.StatusTemporaryRedirect))
	api.Handle("/v1/up", http.RedirectHandler("/outside", http.StatusFound))
	settings := apptest.Args{"base_url": api.url + "/v1", "headers": apptest.Args{"Authorization": "Bearer " + canarySecret}}
	s.adminConnect("http", "shop", settings)
	s.adminConnect("http", "other", settings)
	s.Write("flow", `connections: ["shop"]`, `const code = (call: () => Promise<any>) => (async () => call())().then(() => "reached", (e) => e.code);
const echo = await ctx.shop.get("/echo"), file = (await ctx.shop.get("/echo", {download: "echo.json"})).body;
console.log(echo, await ctx.files.text(file));
await ctx.data.put("seen", {echo, codes: [
  await code(() => (ctx as any)[input.alias].get("/undeclared")),
  await code(() => ctx.shop.get(input.elsewhere)), await code(() => ctx.shop.get("/../outside")),
  await code(() => ctx.shop.get("/away")), await code(() => ctx.shop.post("/away", {json: 1})), await code(() => ctx.shop.get("/up")),
]});
await ctx.shop.get("/refused");`)
	id := s.Run("flow", apptest.Args{"alias": "other", "elsewhere": otherAPI.url})
	run, seen := s.WaitForStatus(id, "failed"), s.Read("/data/seen")
	assert.Contains(t, seen.Raw, `["connection_not_declared","invalid_argument","invalid_argument","address_not_allowed","http_error","http_error"]`)
	assert.Contains(t, seen.Raw, "[redacted]")
	assert.Contains(t, api.requestLog.String(), "GET /v1/refused [Bearer "+canarySecret+"]")
	assert.Contains(t, api.requestLog.String(), "GET /outside []")
	assert.NotContains(t, api.requestLog.String(), "undeclared")
	assert.Empty(t, otherAPI.requestLog.String())

	owner := s.newPageClient(apptest.Owner)
	tested := owner.post(connectionsURL + "/test?alias=shop")
	assert.Contains(t, tested.text, "[redacted]")
	shown := map[string]string{"the run": run.Raw, "the document": seen.Raw, "the test": tested.text}
	for _, uri := range []string{"", "/runs", "/workflows/flow", "/runs/" + id + "/steps/1", "/outbox"} {
		shown["resource "+uri] = s.Read(uri).Raw
	}
	for _, page := range []string{"", "?alias=shop", "/new?provider=http&alias=shop&replace=1"} {
		shown["page "+page] = owner.get(connectionsURL + page).text
	}
	shown["the canvas"], shown["the run's page"] = owner.get("/"+apptest.Scope).text, owner.get("/"+apptest.Scope+"/runs/"+id).text
	s.stop()
	shown["the log"] = s.stdout.String() + s.stderr.String()
	for _, path := range listDataFiles(t, s) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		shown[path] = string(content)
	}
	for where, text := range shown {
		assert.False(t, strings.Contains(text, canarySecret), "%s holds the secret", where)
		assert.False(t, strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("Bearer "+canarySecret))), "%s holds it in base64", where)
	}
}

func TestWrongSettingsAreNamedAndSecretsAreNotSentBack(t *testing.T) {
	s := startServer(t).login()
	_, stderr, err := s.tryCommand(`{"base_url":"example.com"}`, "admin", "connect", "--scope", apptest.Scope, "--provider", "http")
	require.Error(t, err)
	assert.Contains(t, stderr, "base_url must be a whole URL")

	owner := s.newPageClient(apptest.Owner)
	for field, form := range map[string][]string{
		"base_url": {"provider", "http", "base_url", "example.com/?key=" + canarySecret, "headers", "X-Key: " + canarySecret},
		"headers":  {"provider", "http", "base_url", "https://example.com", "headers", "Bearer " + canarySecret},
		"port":     {"provider", "email", "host", "smtp.example.com", "port", "five", "password", canarySecret},
		"alias":    {"provider", "stripe", "alias", "data", "api_key", canarySecret, "webhook_secret", canarySecret},
	} {
		page := owner.post(connectionsURL+"/new", form...)
		assert.Equal(t, http.StatusBadRequest, page.StatusCode, field)
		assert.Regexp(t, `name="`+field+`"[^>]* aria-invalid="true"`, page.source)
		assert.NotContains(t, page.text, canarySecret, field)
		assert.Contains(t, page.text, "Enter this again")
	}
	assert.Contains(t, owner.post(connectionsURL+"/new", "provider", "email", "host", "smtp.example.com", "port", "five").source, `value="smtp.example.com"`)
}

func TestReconnectingKeepsSecretsOnlyForTheSameAddress(t *testing.T) {
	s, api, otherAPI := startServer(t).login(), newRemoteAPI(t), newRemoteAPI(t)
	owner := s.newPageClient(apptest.Owner)
	s.adminConnect("http", "shop", apptest.Args{"base_url": api.url, "headers": apptest.Args{"Authorization": canarySecret}})
	change := func(fields ...string) pageResponse {
		require.Equal(t, http.StatusOK, owner.post(connectionsURL+"/new?provider=http&alias=shop&replace=1", fields...).StatusCode)
		return owner.post(connectionsURL + "/test?alias=shop")
	}
	owner.post(connectionsURL+"/webhook-secret?alias=shop", "webhook_secret", "whsec_c2VjcmV0")
	page := change("idempotency_header", "Idempotency-Key")
	assert.Contains(t, page.text, "Idempotency-Key")
	assert.Contains(t, page.text, "One is set")
	assert.Equal(t, "GET / ["+canarySecret+"]\n", api.requestLog.String())
	change("base_url", otherAPI.url)
	assert.Equal(t, "GET / []\n", otherAPI.requestLog.String())
}

func TestConnectionsAreReadOnlyForMembersAndIssueURLsResolve(t *testing.T) {
	s := startServer(t).login()
	s.runCommand("", "admin", "key", "--email", "member@example.com", "--scope", apptest.Scope)
	owner, member := s.newPageClient(apptest.Owner), s.newPageClient("member@example.com")
	issues := s.Write("flow", `connections: ["slack", "shop", "web"]`, "").Get("connection_issues")
	for alias, expected := range map[string]string{"slack": `name="token"`, "shop": "/new?alias=shop&provider=http", "web": `name="allowed_domains"`} {
		address := issues.Get(`#(alias=="` + alias + `").url`).Str
		assert.Contains(t, owner.get(address).text, expected)
		assert.Contains(t, member.get(address).text, "Ask an owner or admin")
	}

	owner.post(connectionsURL+"/new?provider=http", "alias", "shop", "base_url", "https://example.com", "org", "1")
	for _, page := range []string{"", "?alias=shop", "/new?provider=http"} {
		shown := member.get(connectionsURL + page).text
		assert.Contains(t, shown, "example.com")
		assert.NotContains(t, shown, `action="`+connectionsURL)
	}
	for _, action := range []string{"new", "test", "reconnect", "revoke", "webhook-secret", "expose"} {
		page := member.post(connectionsURL+"/"+action+"?alias=shop&org=1&provider=http", "webhook_secret", "x")
		assert.Equal(t, http.StatusForbidden, page.StatusCode, action)
	}
	assert.Equal(t, http.StatusForbidden, member.post("/"+apptest.Scope+"/settings/oauth", "provider", "slack", "client_id", "a", "client_secret", "b").StatusCode)
	assert.Contains(t, owner.post(connectionsURL+"/expose?alias=shop&org=1").text, "This workspace does not reach it")
	assert.NotContains(t, member.get(connectionsURL).text, "shop")
}

func TestTheOperatorStoresAnOAuthClient(t *testing.T) {
	s := startServer(t).login()
	owner, connect := s.newPageClient(apptest.Owner), connectionsURL+"/new?provider=google&via=browser"
	assert.Contains(t, owner.post(connect).text, s.url+"/oauth/connections/callback")
	saved := owner.post("/"+apptest.Scope+"/settings/oauth", "provider", "google", "client_id", "ours", "client_secret", canarySecret)
	assert.NotContains(t, saved.text, canarySecret)
	consent, err := owner.post(connect).Location()
	require.NoError(t, err)
	assert.Equal(t, []string{"accounts.google.com", "ours"}, []string{consent.Host, consent.Query().Get("client_id")})
	declined := owner.get("/oauth/connections/callback?error=access_denied&state=" + consent.Query().Get("state"))
	assert.Contains(t, declined.text, "Google did not grant access")
}

// newOAuthMCPServer serves tools at /mcp to clients that have completed its OAuth flow.
func newOAuthMCPServer(t *testing.T) *remoteAPI {
	api := newRemoteAPI(t)
	api.serveFixed("/about", `{"resource":"URL/mcp","authorization_servers":["URL"]}`)
	api.serveFixed("/register", `{"client_id":"registered"}`)
	api.serveFixed("/token", `{"access_token":"`+canarySecret+`"}`)
	api.serveFixed("/.well-known/oauth-authorization-server", `{"issuer":"URL","authorization_endpoint":"URL/consent","token_endpoint":"URL/token",
		"registration_endpoint":"URL/register","code_challenge_methods_supported":["S256"],"response_types_supported":["code"]}`)
	api.HandleFunc("/consent", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<a href="%s">Allow</a>`, html.EscapeString(r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state")))
	})
	tools := newToolServer()
	api.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+canarySecret {
			tools.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+api.url+`/about"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	return api
}

func TestConnectingInChromium(t *testing.T) {
	browser, s, api := browsertest.Open(t), startServer(t).login(), newOAuthMCPServer(t)
	issue := s.Write("flow", `connections: ["shop"], on_failure: "ignore"`, `return (await ctx.shop.tools()).items[0].name;`).Get("connection_issues.0.url").Str

	browser.Visit(s.createSignInLink(apptest.Owner))
	browser.Follow("button.primary")
	browser.Visit(issue)
	browser.Follow("#add [href$=mcp]")
	browser.Type("[name=url]", api.url+"/mcp")
	browser.Click("[name=org]")
	browser.CheckAccessibility("connect")
	browser.Follow("[name=via]")
	browser.Follow("a")
	assert.Equal(t, "shop", browser.Text("h1"))
	assert.Equal(t, "stock", s.WaitForStatus(s.Run("flow", nil), "completed").Get("output").Str)
	browser.Follow("[action*=reconnect] button")
	browser.Follow("a")
	browser.Follow("[action*=test] button")
	assert.Contains(t, browser.Text(".toast"), "works")
	assert.Equal(t, 2, strings.Count(api.requestLog.String(), "POST /token"))
	browser.CheckAccessibility("connection")

	browser.Follow(".way-back")
	browser.Follow("#web a")
	browser.Type("[name=allowed_domains]", "example.com, example.org")
	browser.Follow(".connections button.primary")
	assert.Contains(t, browser.Text("#web"), "On, for example.com, example.org")
	browser.CheckAccessibility("connections")
	browser.Click("[popovertarget=off-web]")
	browser.Follow("#off-web .primary")
	assert.Contains(t, browser.Text("#web"), "Off")

	browser.Follow("#add [href$=google]")
	browser.CheckAccessibility("connect-without-client")
	browser.Follow("details [href*=settings]")
	browser.CheckAccessibility("oauth-clients")

	browser.Visit(issue)
	browser.Click("[popovertarget=revoke]")
	browser.Follow("#revoke .primary")
	assert.Equal(t, "connection_not_found", s.WaitForStatus(s.Run("flow", nil), "failed").Get("error.code").Str)
}

func TestTwentyStepsShareOneRefresh(t *testing.T) {
	const steps = 20
	s, api := startServer(t).login(), newRemoteAPI(t)
	var stale sync.WaitGroup
	stale.Add(steps)
	api.serveFixed("/token", `{"access_token":"fresh-token","refresh_token":"second-refresh","expires_in":3600}`)
	api.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer fresh-token" {
			stale.Done()
			stale.Wait() // so that every step has sent the expired token
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s.adminConnect("microsoft", "microsoft", apptest.Args{
		"base_url": api.url, "token_url": api.url + "/token", "client_id": "ours", "access_token": "expired-token", "refresh_token": "first-refresh",
	})
	s.Write("flow", `connections: ["microsoft"]`,
		`await Promise.all(Array.from({length: input}, () => ctx.microsoft.request({method: "GET", path: "/me"})));`)
	s.WaitForStatus(s.Run("flow", steps), "completed")
	s.kill()
	s.start()
	s.WaitForStatus(s.Run("flow", 1), "completed")
	assert.Equal(t, 1, strings.Count(api.requestLog.String(), "POST /token"))
}

func TestFilesPassThroughConnectionsAsHandles(t *testing.T) {
	s, api, smtp := startServer(t).login(), newRemoteAPI(t), mailtest.Start(t)
	api.HandleFunc("PUT /mirror", func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		_, _ = w.Write(content)
	})
	s.adminConnect("http", "shop", apptest.Args{"base_url": api.url})
	s.adminConnect("email", "email", apptest.Args{"url": smtp.URL})
	content := strings.Repeat("\x00\xff\r\n", 2<<20) // larger than the limit on a step's value
	status, _ := apptest.Post(t, s.Call("file_put", apptest.Args{"name": "scan.bin", "upload": true}).Get("upload_url").Str, content)
	require.Equal(t, http.StatusOK, status)
	s.Write("flow", `connections: ["shop", "email"]`, `const back = await ctx.shop.put("/mirror", {body: (await ctx.files.get("scan.bin"))!, download: "back.bin"});
await ctx.email.send({to: "customer@example.org", subject: "Your scan", text: "Attached.", attachments: [back.body]});`)
	s.WaitForStatus(s.Run("flow", nil), "completed")
	assert.True(t, content == string(smtp.Messages()[0].Attachments["back.bin"]), "the attachment is the upload")
}

// The providers' own tests cover each API. This checks that each provider is typed, planned and called from a real workflow.
func TestAWorkflowCallsEachProvider(t *testing.T) {
	s, api := startServer(t).login(), newRemoteAPI(t)
	api.Handle("/mcp", newToolServer())
	aliases, calls := []string{"mcp", "web"}, []string{`(await ctx.mcp.tools()).items[0].name`, `await ctx.web.get(input).catch((e) => e.code)`}
	expected := []string{"stock", "address_not_allowed"}
	s.adminConnect("mcp", "mcp", apptest.Args{"url": api.url + "/mcp"})
	s.adminConnect("web", "web", apptest.Args{})
	for _, p := range []struct{ name, key, call, reply string }{
		{"web_search", "api_key", `.search({query: "tea"}))[0].title`, `{"type":"search","web":{"results":[{"title":"web_search","url":"https://example.com"}]}}`},
		{"ai", "api_key", `.generate({prompt: "Hi"})).text`, `{"choices":[{"message":{"content":"ai"},"finish_reason":"stop"}]}`},
		{"google", "access_token", `.gmail_list({})).items[0].id`, `{"messages":[{"id":"google"}]}`},
		{"stripe", "api_key", `.create_refund({charge: "ch_1"})).id`, `{"id":"stripe"}`},
		{"attio", "api_key", `.list_notes({})).items[0].title`, `{"data":[{"title":"attio"}]}`},
		{"slack", "token", `.post_message({channel: "C123", text: "Hi"})).ts`, `{"ok":true,"ts":"slack"}`},
		{"microsoft", "access_token", `.mail_get({id: "1"})).id`, `{"id":"microsoft"}`},
		{"github", "token", `.create_issue({owner: "o", repo: "r", title: "t"})).title`, `{"id":1,"number":1,"title":"github"}`},
	} {
		api.serveFixed("/"+p.name+"/", p.reply)
		settings := apptest.Args{"base_url": api.url + "/" + p.name, p.key: canarySecret}
		if p.name == "ai" {
			settings["api"], settings["model"] = "openai", "small"
		}
		s.adminConnect(p.name, p.name, settings)
		aliases, calls, expected = append(aliases, p.name), append(calls, "(await ctx."+p.name+p.call), append(expected, p.name)
	}
	s.Write("flow", `connections: ["`+strings.Join(aliases, `", "`)+`"]`, "return ["+strings.Join(calls, ",\n")+`].join(" ");`)
	assert.Equal(t, strings.Join(expected, " "), s.WaitForStatus(s.Run("flow", api.url), "completed").Get("output").Str)
}
