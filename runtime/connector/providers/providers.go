// Package providers declares each provider in its own file. A provider builds requests and interprets responses. It has no
// access to the database.
package providers

import (
	"net/http"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

// All lists every provider, in the order in which they are shown.
var All = []*provider.Provider{Email, HTTP, Web, WebSearch, AI, Google, Stripe, Attio, Slack, Microsoft, GitHub, MCP}

// FindByName returns the provider of that name, or nil.
func FindByName(name string) *provider.Provider {
	for _, candidate := range All {
		if candidate.Name == name {
			return candidate
		}
	}
	return nil
}

// Short aliases for the provider declarations.
type (
	call   = provider.Call
	args   = provider.Args
	fields = []provider.Field
)

var (
	required, optional    = provider.RequiredField, provider.OptionalField
	text, texts           = provider.String, provider.Strings
	integer, boolean      = provider.Integer, provider.Boolean
	record, file, instant = provider.Record, provider.File, provider.Time
	list, enum, cursor    = provider.List, provider.Enum, provider.Cursor
)

const get, post, put, patch = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch

// newReadMethod declares a read-only method.
func newReadMethod(name, doc string, do func(*call) (any, error), parameters ...provider.Field) *provider.Method {
	return &provider.Method{Name: name, Doc: doc, Args: parameters, Safety: provider.Read, Do: do}
}

// newListMethod declares a method that returns one page of a list.
func newListMethod(name, doc string, do func(*call) (any, error), parameters ...provider.Field) *provider.Method {
	method := newReadMethod(name, doc, do, append(parameters, cursor)...)
	method.Returns = provider.PageType
	return method
}

// setDefaultHeader sets a header unless the request already has it.
func setDefaultHeader(request *http.Request, name, value string) {
	if request.Header.Get(name) == "" {
		request.Header.Set(name, value)
	}
}

// getHTTPStatus returns the HTTP status in err's details, or zero.
func getHTTPStatus(err error) int {
	if apierror.GetCode(err) == "" {
		return 0
	}
	status, _ := apierror.ToPublic(err).Details["status"].(int)
	return status
}
