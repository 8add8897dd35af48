package provider

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/runtime/effect"
)

const maxRedirects = 10

// Send sends request and returns a successful response. An error is an API error, an *effect.Retry or, only if the write may
// have happened, an *effect.Unknown or *effect.Doubt.
func (c *Call) Send(request Request) (response *Response, err error) {
	if err := request.encodeBody(); err != nil {
		return nil, err
	}
	if request.Download != "" && c.hasSideEffect(&request) { // reject an invalid file name before the write
		if _, err := c.SaveFile(request.Download, "", http.NoBody); err != nil {
			return nil, c.ClassifyTransportError(err, false)
		}
	}
	err = c.WithValidToken(func() (err error) {
		response, err = c.sendWithRedirects(request)
		return err
	})
	return response, err
}

// FetchObject is Send for a response that must be a JSON object with the required fields.
func (c *Call) FetchObject(request Request, required ...string) (Args, error) {
	response, err := c.Send(request)
	if err != nil {
		return nil, err
	}
	object := response.Object()
	malformed := len(object) == 0
	for _, name := range required {
		malformed = malformed || !object.Has(name)
	}
	if malformed {
		return nil, c.NewMalformedError(response)
	}
	return object, nil
}

// sendWithRedirects sends request and follows its redirects.
func (c *Call) sendWithRedirects(request Request) (*Response, error) {
	target, base, err := c.resolveURL(&request)
	if err != nil {
		return nil, err
	}
	first, isWrite, written := target, c.hasSideEffect(&request), false
	for range maxRedirects {
		trusted := base != nil && isUnderBase(base, target)
		if base != nil && !trusted || !isSameOrigin(first, target) {
			request.Header, base = nil, nil
		}
		httpResponse, sent, err := c.sendOnce(&request, target, trusted)
		if err != nil {
			return nil, c.ClassifyTransportError(err, written || isWrite && sent)
		}
		next, keepsBody := parseRedirect(httpResponse, target)
		// Some servers respond to a completed write with 302 or 303, and others use them to reject it.
		done := httpResponse.StatusCode == http.StatusSeeOther
		if isWrite && !written && (httpResponse.StatusCode == http.StatusFound || done && (next == nil || base == nil || !isUnderBase(base, next))) {
			httpResponse.Body.Close()
			return nil, &effect.Doubt{Err: c.newRedirectError(httpResponse)}
		}
		// A write never follows a redirect outside the base URL, because its body is as private as its credential.
		if next == nil || (isWrite || keepsBody && !IsReadMethod(request.Method)) && (base == nil || !isUnderBase(base, next)) {
			defer httpResponse.Body.Close()
			response, err := c.readResponse(&request, httpResponse, isWrite, trusted)
			if written && err != nil {
				return nil, wrapTransientError(apierror.ToPublic(err), true)
			}
			return response, err
		}
		httpResponse.Body.Close()
		if target = next; !keepsBody && !IsReadMethod(request.Method) {
			// Only a 303 means that the write is done. After other redirects, a successful GET would be mistaken for the
			// write.
			if !done {
				return nil, c.newRedirectError(httpResponse)
			}
			request, written = Request{Header: request.Header, Download: request.Download}, isWrite
		}
	}
	err = apierror.New(HTTPError, "%s redirected more than %d times", c.Conn.Alias, maxRedirects)
	return nil, c.ClassifyTransportError(err, written)
}

func (c *Call) newRedirectError(httpResponse *http.Response) error {
	return apierror.New(HTTPError, "%s answered %d, a redirect that this request cannot follow", c.Conn.Alias, httpResponse.StatusCode).
		WithHint("If the address has moved, use the one in details.headers.location.").
		WithDetails(map[string]any{"status": httpResponse.StatusCode, "headers": flattenHeader(httpResponse.Header)})
}

func parseRedirect(httpResponse *http.Response, from *url.URL) (next *url.URL, keepsBody bool) {
	switch httpResponse.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		keepsBody = true
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
	default:
		return nil, false
	}
	location := httpResponse.Header.Get("Location")
	next, err := from.Parse(location)
	if location == "" || err != nil || (next.Scheme != "http" && next.Scheme != "https") {
		return nil, false
	}
	return next, keepsBody
}

// sendOnce makes one round trip, and reports whether any bytes may have been sent.
func (c *Call) sendOnce(request *Request, target *url.URL, trusted bool) (_ *http.Response, sent bool, err error) {
	if request.Allow != nil {
		if err := request.Allow(target); err != nil {
			return nil, false, err
		}
	}
	address := *target
	outgoing := &http.Request{Method: cmp.Or(request.Method, http.MethodGet), URL: &address, Header: request.Header.Clone()}
	if outgoing.Header == nil {
		outgoing.Header = make(http.Header, 4)
	}
	if err := c.setBody(outgoing, request); err != nil {
		return nil, false, err
	}
	if trusted {
		c.Conn.Authorize(outgoing)
		if c.Safety == Keyed && c.hasSideEffect(request) && c.Conn.Provider.IdempotencyHeader != nil {
			if name := c.Conn.Provider.IdempotencyHeader(c.Conn); outgoing.Header.Get(name) == "" {
				outgoing.Header.Set(name, c.Attempt.Key)
			}
		}
	}
	if request.multipart != nil { // a Content-Type from the call or the connection lacks the boundary
		outgoing.Header.Set("Content-Type", request.multipart.contentType)
	}
	if outgoing.Header.Get("User-Agent") == "" {
		outgoing.Header.Set("User-Agent", "Croft")
	}
	outgoing.Header.Del("Accept-Encoding") // otherwise net/http does not decompress the response
	// On a dead connection, net/http replays a request that has one of these canonical header keys. Lowercase them, so that
	// only the engine decides whether to repeat a request.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := outgoing.Header[name]; ok {
			delete(outgoing.Header, name)
			outgoing.Header[strings.ToLower(name)] = values
		}
	}
	return c.Conn.RoundTrip(c.Context, outgoing)
}

// Authorize adds the connection's credential. request must be under its base URL.
func (c *Connection) Authorize(request *http.Request) {
	maps.Copy(request.Header, c.Header)
	if prepare := c.Provider.Prepare; prepare != nil {
		prepare(c, request)
	} else {
		SetBearerToken(c, request)
	}
}

// RoundTrip sends a request through the egress guard, and reports whether any bytes may have been sent.
func (c *Connection) RoundTrip(ctx context.Context, request *http.Request) (_ *http.Response, sent bool, err error) {
	var connected atomic.Bool
	// net/http requests a second connection only if nothing was written to the first.
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	httpResponse, err := c.Guard.RoundTrip(request.WithContext(ctx))
	return httpResponse, connected.Load(), err
}

// readResponse reads and classifies a response.
func (c *Call) readResponse(request *Request, httpResponse *http.Response, isWrite, trusted bool) (*Response, error) {
	response := &Response{Status: httpResponse.StatusCode, Header: httpResponse.Header, URL: httpResponse.Request.URL, mayHaveWritten: isWrite}
	var err error
	switch {
	case response.Succeeded() && request.Download != "":
		file, err := c.SaveFile(request.Download, response.Header.Get("Content-Type"), httpResponse.Body)
		if response.File = &file; err != nil {
			return nil, c.classifyStorageError(err, isWrite)
		}
		return response, nil
	case response.Succeeded() && request.Stream != nil:
		if err := request.Stream(httpResponse.Body); err != nil {
			return nil, c.ClassifyTransportError(err, isWrite)
		}
		return response, nil
	default:
		response.Body, err = io.ReadAll(io.LimitReader(httpResponse.Body, limits.Value+1))
	}
	if response.Succeeded() && err != nil {
		return nil, c.ClassifyTransportError(errors.Join(errors.New("the response was interrupted"), err), isWrite)
	}
	if response.Succeeded() && len(response.Body) > limits.Value {
		return nil, c.classifyStorageError(apierror.Limit("%s carried out the request, but its reply is past the limit of %d MB", c.Conn.Alias, limits.Value/limits.MB).
			WithHint("Ask for a smaller page, or keep the reply as a file with the download option."), isWrite)
	}
	return response, c.checkResponse(response, trusted)
}

// classifyStorageError classifies a successful response that could not be stored. A write must not then appear to have failed.
func (c *Call) classifyStorageError(err error, written bool) error {
	if written && apierror.GetCode(err) != "" {
		return &effect.Doubt{Err: err}
	}
	return c.ClassifyTransportError(err, written)
}
