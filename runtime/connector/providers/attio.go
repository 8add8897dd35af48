package providers

import (
	"cmp"
	"encoding/json"
	"strconv"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

var attioObject = required("object", text).WithDoc(`Such as "people" or "companies"`)

// Attio works with a CRM's records and notes.
var Attio = &provider.Provider{
	Name: "attio", Title: "Attio", Summary: "Records and notes",
	Doc:     "Records and notes. Results are what Attio gives under data.",
	BaseURL: "https://api.attio.com", Key: optional("api_key", text),
	OAuth: &provider.OAuth{AuthURL: "https://app.attio.com/authorize", TokenURL: "https://app.attio.com/oauth/token", Console: "https://build.attio.com"},
	Test: func(c *call) (any, error) {
		self, err := c.CallEndpoint(get, "/v2/self", nil, "active")
		if err == nil && !self.Bool("active") {
			err = apierror.New(provider.NeedsReauth, "Attio says that the token is not active")
		}
		return nil, err
	},
	Methods: []*provider.Method{
		newListMethod("query_records", "Lists the records that match a filter", newAttioList(post, "/v2/objects/{object}/records/query", 100),
			attioObject, optional("filter", record), optional("sorts", list(record)), optional("limit", integer)),
		newReadMethod("get_record", "Gives one record", func(c *call) (any, error) {
			return unwrapAttioData(c.CallEndpoint(get, "/v2/objects/{object}/records/{record_id}", c.Args, "data"))
		}, attioObject, required("record_id", text)),
		{
			Name: "assert_record", Doc: "Makes a record, or updates the one that has the same matching_attribute", Safety: provider.Idempotent,
			Args: fields{attioObject, required("matching_attribute", text), required("values", record)},
			Do: func(c *call) (any, error) {
				path, rest, err := provider.ExpandPath("/v2/objects/{object}/records", c.Args)
				if err != nil {
					return nil, err
				}
				body := args{}.With("data", args{"values": rest["values"]})
				return unwrapAttioData(c.FetchObject(provider.Request{Method: put, Path: path, Query: rest.Without("values").ToQuery(), JSON: body}, "data"))
			},
		},
		newListMethod("list_notes", "Lists notes", newAttioList(get, "/v2/notes", 50),
			optional("parent_object", text), optional("parent_record_id", text), optional("limit", integer)),
		{
			Name: "create_note", Doc: "Adds a note to a record",
			Args: fields{required("parent_object", text), required("parent_record_id", text), required("title", text), required("content", text), optional("format", enum("plaintext", "markdown"))},
			Do: func(c *call) (any, error) {
				return unwrapAttioData(c.CallEndpoint(post, "/v2/notes", args{}.With("data", c.Args.WithDefault("format", "plaintext")), "data"))
			},
		},
		provider.AnyRequest,
	},
}

func unwrapAttioData(reply args, err error) (any, error) { return reply["data"], err }

// newAttioList pages by offset. Attio does not report whether more items exist, so a full page has a next cursor.
func newAttioList(httpMethod, path string, defaultLimit int) func(*call) (any, error) {
	return func(c *call) (any, error) {
		offset, err := strconv.Atoi(cmp.Or(c.Args.String("cursor"), "0"))
		if err != nil {
			return nil, provider.NewFieldError("cursor", "must be the next_cursor of an earlier page, got %.80q", c.Args.String("cursor"))
		}
		query := c.Args.Without("cursor").WithDefault("limit", defaultLimit).With("offset", offset)
		request, err := c.BuildRequest(httpMethod, path, query)
		if err != nil {
			return nil, err
		}
		return provider.Paging{Items: "data", Next: func(_ *provider.Response, items []json.RawMessage) string {
			if len(items) == 0 || len(items) < query.Int("limit") {
				return ""
			}
			return strconv.Itoa(offset + len(items))
		}}.Fetch(c, request)
	}
}
