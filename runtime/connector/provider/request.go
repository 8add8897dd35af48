package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/compactjson"
	"croft/internal/egress"
)

// Request is one HTTP request of a call.
type Request struct {
	// Method is GET if empty.
	Method string
	// Path is relative to the connection's base URL, and may include a query.
	Path string
	// URL replaces Path for an address that must not receive the credential.
	URL    string
	Query  url.Values
	Header http.Header

	// The body is one of JSON, Form, Body, File and multipart.
	JSON        any
	Form        url.Values
	Body        []byte
	File        *file.Handle
	multipart   *multipartBody
	ContentType string

	// Download saves a successful response as a file with this name.
	Download string
	// Stream, if set, consumes the body of a successful response.
	Stream func(io.Reader) error
	// SafeToRepeat marks a request in a write that is not a GET but has no side effect.
	SafeToRepeat bool
	// Allow, if set, validates each URL before it is requested, including redirects.
	Allow func(*url.URL) error
}

// hasSideEffect reports whether request is the one that performs a write.
func (c *Call) hasSideEffect(request *Request) bool {
	return c.Safety != Read && !request.SafeToRepeat && !IsReadMethod(request.Method)
}

// IsReadMethod reports whether an HTTP method is read-only.
func IsReadMethod(method string) bool {
	return method == "" || method == http.MethodGet || method == http.MethodHead
}

// resolveURL returns the request's URL, and the base URL within which the credential may be sent (nil for none).
func (c *Call) resolveURL(request *Request) (target, base *url.URL, err error) {
	if request.URL != "" {
		target, err = url.Parse(request.URL)
	} else {
		base = c.Conn.Base
		if route := c.Conn.Provider.Route; route != nil && !c.Conn.Settings.Has("base_url") {
			if base, err = url.Parse(route(request.Path)); err != nil {
				return nil, nil, err
			}
		}
		target, err = joinURL(base, request.Path)
	}
	if err != nil {
		return nil, nil, NewFieldError("path", "is not a valid URL path; write a literal %% as %%25")
	}
	if base != nil && !isUnderBase(base, target) {
		return nil, nil, NewFieldError("path", "must stay under the connection's base_url").
			WithHint("Give a path such as /orders/17, without .. parts. Another host needs a connection of its own, or ctx.web.get.")
	}
	addQuery(target, request.Query.Encode())
	return target, base, nil
}

func joinURL(base *url.URL, path string) (*url.URL, error) {
	if strings.HasPrefix(path, "//") || strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return url.Parse(path) // such as a link to the next page
	}
	prefix := base.EscapedPath()
	if path != "" && path[0] != '?' {
		prefix, path = strings.TrimSuffix(prefix, "/")+"/", strings.TrimPrefix(path, "/")
	}
	target, err := url.Parse(base.Scheme + "://" + base.Host + prefix + path)
	if err == nil {
		addQuery(target, base.RawQuery)
	}
	return target, err
}

func addQuery(target *url.URL, query string) {
	if target.RawQuery != "" && query != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	// net/url escapes a path, but sends RawQuery unchanged.
	if strings.ContainsFunc(target.RawQuery, needsEscape) {
		var escaped strings.Builder
		for _, r := range target.RawQuery {
			if needsEscape(r) {
				escaped.WriteString(url.PathEscape(string(r)))
			} else {
				escaped.WriteRune(r)
			}
		}
		target.RawQuery = escaped.String()
	}
}

func needsEscape(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '<' || r == '>' }

func isSameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && (a.Host == b.Host || egress.GetHostPort(a) == egress.GetHostPort(b))
}

// CanSendCredentialTo reports whether target is under the connection's base URL.
func (c *Connection) CanSendCredentialTo(target *url.URL) bool { return isUnderBase(c.Base, target) }

// isUnderBase reports whether target is under base, however a server normalizes its path.
func isUnderBase(base, target *url.URL) bool {
	if !isSameOrigin(base, target) || target.User != nil || !strings.HasPrefix(target.Path+"/", strings.TrimSuffix(base.Path, "/")+"/") {
		return false
	}
	separator := func(r rune) bool { return r == '/' || r == '\\' || r == ';' }
	return !strings.Contains(target.Path, "..") || !slices.Contains(strings.FieldsFunc(target.Path, separator), "..")
}

// ParseHeaders converts an object to HTTP headers, and rejects invalid names and values.
func ParseHeaders(field string, given Args) (http.Header, error) {
	header := make(http.Header, len(given))
	for name := range given {
		value := strings.TrimSpace(given.String(name))
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, NewFieldError(field, "has a name or value that HTTP does not allow, such as a line break, in %.40q", name)
		}
		if given.Has(name) {
			header.Set(name, value)
		}
	}
	return header, nil
}

// encodeBody turns JSON or Form into Body.
func (r *Request) encodeBody() (err error) {
	switch raw, isRaw := r.JSON.(json.RawMessage); {
	case isRaw:
		r.Body, r.ContentType = raw, "application/json"
	case r.JSON != nil:
		r.ContentType = "application/json; charset=utf-8"
		r.Body, err = compactjson.Marshal(r.JSON)
	case r.Form != nil:
		r.Body, r.ContentType = []byte(r.Form.Encode()), "application/x-www-form-urlencoded"
	case r.File != nil:
		r.ContentType = cmp.Or(r.ContentType, r.File.ContentType)
	}
	if !httpguts.ValidHeaderFieldValue(r.ContentType) {
		return apierror.Invalid("the file's content_type must be a media type, got %.80q", r.ContentType)
	}
	return err
}

// setBody sets the body of outgoing from request.
func (c *Call) setBody(outgoing *http.Request, request *Request) (err error) {
	if request.ContentType != "" && outgoing.Header.Get("Content-Type") == "" {
		outgoing.Header.Set("Content-Type", request.ContentType)
	}
	outgoing.ContentLength = int64(len(request.Body))
	outgoing.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(request.Body)), nil }
	if request.File != nil {
		outgoing.ContentLength = request.File.Size
		outgoing.GetBody = func() (io.ReadCloser, error) { return c.OpenFile(*request.File) }
	}
	if body := request.multipart; body != nil {
		outgoing.ContentLength = body.size
		outgoing.GetBody = func() (io.ReadCloser, error) { return c.openMultipartBody(body) }
	}
	if outgoing.ContentLength > 0 {
		outgoing.Body, err = outgoing.GetBody()
	}
	return err
}
