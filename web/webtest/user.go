package webtest

import (
	"bytes"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/browsertest"
)

// Markup is HTML that tests store, and that no page may contain unescaped.
const Markup = `<img src=x id=planted>`

// User is a signed-in client of an apptest server. It follows redirects, and runs no scripts.
type User struct {
	t          *testing.T
	home       string
	httpClient *http.Client
}

// Page is a response with its body read.
type Page struct {
	*http.Response
	Body string // with entities decoded
}

func createSignInLink(t *testing.T, s *apptest.Server, email string) string {
	_, err := s.Accounts.AdminAccess(email, apptest.Scope)
	require.NoError(t, err)
	link, err := s.Accounts.AdminLogin(email)
	require.NoError(t, err)
	return link
}

// SignIn adds email to apptest.Scope, and returns a User signed in with that address.
func SignIn(t *testing.T, s *apptest.Server, email string) User {
	jar, _ := cookiejar.New(nil) // New never returns an error
	user := User{t, s.URL + "/" + apptest.Scope, &http.Client{Jar: jar}}
	user.ReadPage(user.httpClient.PostForm(createSignInLink(t, s, email), nil))
	return user
}

// ReadPage reads response, and asserts that Markup is escaped unless it is a download.
func (user User) ReadPage(response *http.Response, err error) Page {
	require.NoError(user.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(user.t, err)
	if response.Header.Get("Content-Disposition") == "" {
		assert.NotContains(user.t, string(body), Markup, response.Request.URL)
	}
	return Page{response, html.UnescapeString(string(body))}
}

// Get requests a page of the workspace.
func (user User) Get(page string) Page { return user.ReadPage(user.httpClient.Get(user.home + page)) }

// Post submits form to a page of the workspace.
func (user User) Post(page string, form url.Values) Page {
	return user.ReadPage(user.httpClient.PostForm(user.home+page, form))
}

// Upload submits a multipart form with one field and one file.
func (user User) Upload(page, field, value, name, content string) Page {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	require.NoError(user.t, form.WriteField(field, value))
	file, err := form.CreateFormFile("file", name)
	require.NoError(user.t, err)
	_, _ = io.WriteString(file, content) // writing to a bytes.Buffer cannot fail
	require.NoError(user.t, form.Close())
	return user.ReadPage(user.httpClient.Post(user.home+page, form.FormDataContentType(), &body))
}

// OpenBrowser returns Chromium signed in as the owner, and the workspace's URL.
func OpenBrowser(t *testing.T, s *apptest.Server) (browser *browsertest.Browser, home string) {
	browser = browsertest.Open(t)
	browser.Visit(createSignInLink(t, s, apptest.Owner))
	browser.Follow("button.primary")
	return browser, s.URL + "/" + apptest.Scope
}
