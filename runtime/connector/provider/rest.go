package provider

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var placeholder = regexp.MustCompile(`\{\w+\}`)

// ExpandPath replaces each {name} in template with that argument as one path segment, and returns the unused arguments.
func ExpandPath(template string, args Args) (path string, rest Args, err error) {
	rest = args.Without()
	path = placeholder.ReplaceAllStringFunc(template, func(name string) string {
		name = strings.Trim(name, "{}")
		value := args.String(name)
		if strings.Trim(value, ". ") == "" {
			err = NewFieldError(name, "must not be empty")
		}
		delete(rest, name)
		return url.PathEscape(value)
	})
	return path, rest, err
}

// BuildRequest builds the request for a path template. Unused arguments become the query of a GET or DELETE, and the body of
// other methods.
func (c *Call) BuildRequest(method, template string, args Args) (Request, error) {
	path, rest, err := ExpandPath(template, args)
	request := Request{Method: method, Path: path}
	switch inQuery, form := IsReadMethod(method) || method == http.MethodDelete, c.Conn.Provider.Form; {
	case inQuery && form:
		request.Query = rest.ToForm()
	case inQuery:
		request.Query = rest.ToQuery()
	case form:
		request.Form = rest.ToForm()
	default:
		request.JSON = rest
	}
	return request, err
}

// CallEndpoint calls BuildRequest and then FetchObject.
func (c *Call) CallEndpoint(method, template string, args Args, required ...string) (Args, error) {
	request, err := c.BuildRequest(method, template, args)
	if err != nil {
		return nil, err
	}
	return c.FetchObject(request, required...)
}

// NewEndpoint returns a Method.Do that sends one request and returns the response object.
func NewEndpoint(method, template string, required ...string) func(*Call) (any, error) {
	return func(c *Call) (any, error) { return c.CallEndpoint(method, template, c.Args, required...) }
}

// Page is the result of a list method.
type Page struct {
	Items      []json.RawMessage `json:"items"`
	NextCursor *string           `json:"next_cursor"`
}

// PageType is Page in TypeScript.
const PageType = "{ items: any[]; next_cursor: string | null }"

// Cursor is the argument that takes a page's next_cursor.
var Cursor = OptionalField("cursor", Type{name: "string | null", firstBytes: `"`})

// Paging describes a provider's pagination.
type Paging struct {
	// Param is the provider's cursor parameter. It is empty if the cursor is the next page's URL.
	Param string
	// Items is the response field that holds the items. It is empty if the response is the array.
	Items string
	// OmitsEmpty means that an empty page may lack that field.
	OmitsEmpty bool
	// Next returns the next cursor, or "" on the last page.
	Next func(response *Response, items []json.RawMessage) string
}

// List returns a Method.Do that fetches one page with a GET.
func (p Paging) List(template string) func(*Call) (any, error) {
	return func(c *Call) (any, error) { return p.Get(c, template, c.Args) }
}

// Get fetches one page with a GET.
func (p Paging) Get(c *Call, template string, args Args) (Page, error) {
	cursor := args.String("cursor")
	if args = args.Without("cursor"); cursor != "" && p.Param == "" {
		return p.Fetch(c, Request{Path: cursor})
	} else if cursor != "" {
		args = args.With(p.Param, cursor)
	}
	request, err := c.BuildRequest(http.MethodGet, template, args)
	if err != nil {
		return Page{}, err
	}
	return p.Fetch(c, request)
}

// Fetch sends a request that already carries its cursor.
func (p Paging) Fetch(c *Call, request Request) (Page, error) {
	response, err := c.Send(request)
	if err != nil {
		return Page{}, err
	}
	array := json.RawMessage(bytes.TrimSpace(response.Body))
	valid := json.Valid(array)
	if p.Items != "" {
		valid, array = valid && array[0] == '{', response.Object()[p.Items]
	}
	if omitted := p.OmitsEmpty && isNull(array); !valid || !omitted && !bytes.HasPrefix(array, []byte("[")) {
		return Page{}, c.NewMalformedError(response)
	}
	page := Page{Items: ParseArray(array)}
	if next := p.Next(response, page.Items); next != "" {
		page.NextCursor = &next
	}
	return page, nil
}

// maxLookupPages limits a lookup. If the write is not found within it, a person is asked.
const maxLookupPages = 10

// Find pages through a list until match returns a value that is not nil.
func (p Paging) Find(c *Call, template string, args Args, match func(item Args) (any, error)) (any, error) {
	for range maxLookupPages {
		page, err := p.Get(c, template, args)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if found, err := match(ParseObject(item)); found != nil || err != nil {
				return found, err
			}
		}
		if page.NextCursor == nil {
			break
		}
		args = args.With("cursor", *page.NextCursor)
	}
	return nil, ErrWriteNotFound
}
