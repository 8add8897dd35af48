package provider

import (
	"bytes"
	"net/http"
	"slices"
)

// RawType is the TypeScript return type of SendRaw.
const RawType = "{ status: number; headers: Record<string, string>; body: any }"

// The arguments of an arbitrary request.
var (
	RawReadArgs = []Field{
		OptionalField("query", Map(Union(Scalar, List(Scalar)))),
		OptionalField("headers", Map(Scalar)),
		OptionalField("download", String).WithDoc("A file name: body is then a file handle"),
	}
	RawArgs = slices.Concat([]Field{OptionalField("json", Any), OptionalField("form", Record).WithDoc("With a file handle in it, sent as multipart/form-data"), OptionalField("body", Union(String, File))}, RawReadArgs)
)

type rawResult struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    any               `json:"body"`
}

// SendRaw sends the request that the call's RawArgs and path describe.
func (c *Call) SendRaw(method string) (any, error) {
	args := c.Args
	request := Request{Method: method, Path: args.String("path"), Download: args.String("download")}
	if args.Has("query") {
		request.Query = args.Object("query").ToQuery()
	}
	var err error
	if args.Has("headers") {
		if request.Header, err = ParseHeaders("headers", args.Object("headers")); err != nil {
			return nil, err
		}
	}
	if err := c.setRawBody(&request); err != nil {
		return nil, err
	}
	response, err := c.Send(request)
	if err != nil {
		return nil, err
	}
	result := rawResult{Status: response.Status, Headers: response.Headers()}
	switch {
	case response.File != nil:
		result.Body = response.File
	case response.IsText():
		result.Body = response.Value()
	default:
		result.Body, err = c.SaveFile("download", response.Header.Get("Content-Type"), bytes.NewReader(response.Body))
	}
	return result, err
}

func (c *Call) setRawBody(request *Request) error {
	args := c.Args
	given := slices.DeleteFunc([]string{"json", "form", "body"}, func(name string) bool { return !args.Has(name) })
	switch {
	case len(given) == 0:
	case len(given) > 1:
		return NewFieldError(given[1], "cannot be given together with %s", given[0])
	case IsReadMethod(request.Method):
		return NewFieldError(given[0], "cannot be sent with %s; use query", request.Method)
	case given[0] == "form", given[0] == "json" && c.Conn.Provider.Form:
		return c.setFormBody(request, args.Object(given[0]))
	case given[0] == "json":
		request.JSON = args["json"]
	case args["body"][0] == '{':
		request.File = &args.Files("body")[0]
	default:
		request.Body, request.ContentType = []byte(args.String("body")), "text/plain; charset=utf-8"
	}
	return nil
}

// NewRequestMethod declares request(), for endpoints without a typed method. getWriteSafety returns the safety of a method
// other than GET or HEAD. If it is nil, that is Unresolvable.
func NewRequestMethod(getWriteSafety func(connection *Connection, method string) Safety, onUnknown string) *Method {
	methods := Enum(http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete)
	return &Method{
		Name: "request", Doc: "Any request under the base URL",
		Args:    slices.Concat([]Field{RequiredField("method", methods), RequiredField("path", String)}, RawArgs),
		Returns: RawType, OnUnknown: "GET and HEAD are reads. " + onUnknown,
		GetSafety: func(connection *Connection, args Args) Safety {
			if method := args.String("method"); IsReadMethod(method) {
				return Read
			} else if getWriteSafety != nil {
				return getWriteSafety(connection, method)
			}
			return Unresolvable
		},
		Do: func(c *Call) (any, error) { return c.SendRaw(c.Args.String("method")) },
	}
}

// AnyRequest is request() for a provider that has no idempotency keys.
var AnyRequest = NewRequestMethod(nil, "Otherwise a person is asked")
