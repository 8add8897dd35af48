package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/internal/queryparam"
	"croft/oauth"
	"croft/oauth/account"
)

const (
	scheme           = "croft://"
	workspacePattern = "{org}/{workspace}"
	jsonType         = "application/json"
)

// resources lists every resource. The first whose path matches handles a read.
var resources = slices.Concat(serverResources, workspaceResources, workflowResources, runResources, dataResources, artifactResources, searchResources)

type resource struct {
	// path follows croft://. {name} is one segment, and {+name} is all the rest.
	path string
	// query lists the parameters, such as "status,cursor".
	query string
	// takesOffset also accepts the parameter "offset". Only the "rest" URI of a truncated result shows it.
	takesOffset       bool
	name, description string
	// requiredScope is checked before anything in the workspace is looked up.
	requiredScope account.Scope
	// mimeType is set if read returns text instead of a value to encode as JSON.
	mimeType string
	read     func(*Server, *readRequest) (any, error)
}

// readRequest is one read of a resource, with its workspace opened.
type readRequest struct {
	ctx    context.Context
	caller account.Identity
	access account.Access
	// uri has no query.
	uri   string
	path  map[string]string
	query url.Values
}

// Content is what a resource holds: Text, or else Blob.
type Content struct {
	MIMEType string
	Text     string
	Blob     []byte
	isObject bool
}

func (r resource) buildTemplate() string {
	if r.query == "" {
		return scheme + r.path
	}
	return scheme + r.path + "{?" + r.query + "}"
}

func (r resource) listParameters() []string {
	names := strings.FieldsFunc(r.query, func(c rune) bool { return c == ',' })
	if r.takesOffset {
		names = append(names, "offset")
	}
	return names
}

func (s *Server) addResources(server *sdk.Server) {
	for _, r := range resources {
		if mimeType := cmp.Or(r.mimeType, jsonType); strings.Contains(r.path, "{") {
			server.AddResourceTemplate(&sdk.ResourceTemplate{URITemplate: r.buildTemplate(), Name: r.name, Description: r.description, MIMEType: mimeType}, s.readResource)
		} else {
			server.AddResource(&sdk.Resource{URI: r.buildTemplate(), Name: r.name, Description: r.description, MIMEType: mimeType}, s.readResource)
		}
	}
}

// listURITemplates lists the resource templates as text, for clients that do not show them to the model.
func listURITemplates() string {
	var lines []string
	for _, r := range resources {
		lines = append(lines, strings.Replace(r.buildTemplate(), scheme+workspacePattern+"/", "…/", 1))
	}
	return strings.Join(lines, "\n")
}

func (s *Server) readResource(ctx context.Context, request *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
	uri := request.Params.URI
	content, err := s.Read(ctx, oauth.IdentityFrom(ctx), uri)
	if err != nil {
		return nil, newProtocolError(uri, err)
	}
	return &sdk.ReadResourceResult{
		Cacheable: privateCache,
		Contents:  []*sdk.ResourceContents{{URI: uri, MIMEType: content.MIMEType, Text: content.Text, Blob: content.Blob}},
	}, nil
}

// newProtocolError converts a coded error to a JSON-RPC error, for methods whose result has no isError.
func newProtocolError(uri string, err error) error {
	coded := apierror.ToPublic(err)
	rpcErr := &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: strings.TrimSpace(fmt.Sprint(coded, ". ", coded.Hint))}
	if coded.Code == apierror.Internal || coded.Code == apierror.StorageFailed {
		rpcErr.Code = jsonrpc.CodeInternalError
	}
	rpcErr.Data, _ = json.Marshal(struct {
		URI   string          `json:"uri,omitempty"`
		Error *apierror.Error `json:"error"`
	}{uri, coded})
	return rpcErr
}

// Read reads a resource directly, without an MCP session.
func (s *Server) Read(ctx context.Context, caller account.Identity, uri string) (content Content, err error) {
	baseURI, query, _ := strings.Cut(uri, "?")
	path, hasScheme := strings.CutPrefix(baseURI, scheme)
	r := &readRequest{ctx: ctx, caller: caller, uri: baseURI}
	i := slices.IndexFunc(resources, func(candidate resource) bool {
		r.path = matchPattern(candidate.path, strings.TrimSuffix(path, "/"))
		return r.path != nil
	})
	if r.query, err = url.ParseQuery(query); !hasScheme || i < 0 || err != nil {
		return content, apierror.NewNotFound()
	}
	found := resources[i]
	if strings.HasPrefix(found.path, workspacePattern) {
		if r.access, err = s.Accounts.Open(caller, r.path["org"]+"/"+r.path["workspace"]); err != nil {
			return content, err
		}
	}
	if found.requiredScope != "" && !caller.Can(found.requiredScope) {
		return content, caller.Require(found.requiredScope)
	}
	if err := queryparam.Check(r.query, found.listParameters()...); err != nil {
		return content, err
	}
	value, err := found.read(s, r)
	if err != nil {
		return content, err
	}
	switch value := value.(type) {
	case Content:
		return value, nil
	case string:
		return Content{MIMEType: found.mimeType, Text: value}, nil
	}
	encoded, err := marshalJSON(value)
	return Content{MIMEType: jsonType, Text: string(maskCapabilities(caller, encoded)), isObject: true}, err
}

// matchPattern returns the values of pattern's variables in path, or nil if it does not match.
func matchPattern(pattern, path string) map[string]string {
	variables := map[string]string{}
	patternSegments := strings.Split(pattern, "/")
	limit := -1
	if strings.HasPrefix(patternSegments[len(patternSegments)-1], "{+") {
		limit = len(patternSegments)
	}
	pathSegments := strings.SplitN(path, "/", limit)
	if len(pathSegments) != len(patternSegments) {
		return nil
	}
	for i, segment := range patternSegments {
		if name := strings.Trim(segment, "{+}"); name != segment {
			variables[name] = pathSegments[i]
			if unescaped, err := url.PathUnescape(pathSegments[i]); err == nil { // otherwise the % is literal
				variables[name] = unescaped
			}
		} else if segment != pathSegments[i] {
			return nil
		}
	}
	return variables
}

// getInt returns a non-negative integer query parameter, or zero if it is absent.
func (r *readRequest) getInt(name string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(r.query.Get(name), "0"))
	if err != nil || n < 0 {
		return 0, apierror.Invalid("%s must be a whole number, got %.40q", name, r.query.Get(name))
	}
	return n, nil
}

// paginateText returns text if it fits in one result, and otherwise the textChunk at the parameter "offset".
func (r *readRequest) paginateText(mimeType string, text []byte) (any, error) {
	text = maskCapabilities(r.caller, text)
	if len(text) <= maxResultBytes && !r.query.Has("offset") {
		return Content{MIMEType: mimeType, Text: string(text)}, nil
	}
	offset, err := r.getInt("offset")
	return sliceText(text, offset, maxResultBytes*3/4, r.uri), err
}

// buildNextURI returns the URI of the page that starts after cursor.
func (r *readRequest) buildNextURI(cursor string) string {
	query := maps.Clone(r.query)
	query.Set("cursor", cursor)
	return r.uri + "?" + query.Encode()
}

// pageSize is the maximum number of entries in a page of a list.
const pageSize = 100

// buildListPage returns entries under the key name, with a link to the next page if the page is full. cursor returns an entry's
// cursor.
func buildListPage[T any](r *readRequest, name string, entries []T, size int, cursor func(T) string) map[string]any {
	page := map[string]any{name: entries}
	if len(entries) == size {
		page["next_cursor"] = cursor(entries[size-1])
		page["next"] = r.buildNextURI(cursor(entries[size-1]))
	}
	return page
}
