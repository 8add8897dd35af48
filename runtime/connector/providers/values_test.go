package providers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

const largeInteger = "7311234567890123457"

func TestFormWithFileHandlesIsSentAsMultipart(t *testing.T) {
	fixture, server := startFake(t, keyedHTTP)
	report, scan := fixture.PutFile("reports/märz.csv", "a,b\r\n1,2\r\n"), fixture.PutFile("scan.json", "[1]")
	step := fixture.NewStep("http.post", `"/upload", {"headers":{"Content-Type":"multipart/form-data"},
		"form":{"file":`+report+`,"more":[`+scan+`,`+report+`],"order":{"id":`+largeInteger+`,"scan":`+scan+`},"x\r\ny":"z"}}`)
	_, err := step.Perform()
	require.NoError(t, err)
	sent := server.getLastRequest()
	mediaType, parameters, err := mime.ParseMediaType(sent.Header.Get("Content-Type"))
	require.NoError(t, err)
	require.Equal(t, "multipart/form-data", mediaType)
	require.EqualValues(t, len(sent.body), sent.ContentLength)
	var parts [][3]string
	for reader := multipart.NewReader(bytes.NewReader(sent.body), parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			require.Equal(t, io.EOF, err)
			break
		}
		content, err := io.ReadAll(part)
		require.NoError(t, err)
		parts = append(parts, [3]string{part.FormName(), part.FileName(), string(content)})
	}
	require.Equal(t, [][3]string{
		{"order[id]", "", largeInteger}, {"x%0D%0Ay", "", "z"}, {"file", "märz.csv", "a,b\r\n1,2\r\n"},
		{"more", "scan.json", "[1]"}, {"more", "märz.csv", "a,b\r\n1,2\r\n"}, {"order[scan]", "scan.json", "[1]"},
	}, parts)

	_, err = step.Resolve()
	require.NoError(t, err)
	require.Equal(t, sent.body, server.getLastRequest().body, "a repeat under the same idempotency key has the same body")

	repeated := server.getLastRequest()
	_, err = fixture.Call("http.post", `"/upload", {"form":{"file":`+strings.Replace(scan, `"size":3`, `"size":4`, 1)+`}}`)
	requireCode(t, apierror.NotFound, err)
	require.Same(t, repeated, server.getLastRequest(), "no request is sent for an unknown file")
}

func TestSheetsUpdateClearsNullCells(t *testing.T) {
	fixture, server := startFake(t, googleCase)
	fixture.MustCall("google.sheets_update", sheet+`,"values":[["a",null,0,false],[],[null]]}`)
	require.JSONEq(t, `{"values":[["a","",0,false],[],[""]]}`, string(server.getLastRequest().body))
}

func TestStripeInvoiceIncludesPendingItemsByDefault(t *testing.T) {
	fixture, server := startFake(t, stripeCase)
	for arguments, expected := range map[string]string{
		`{"customer":"cus_1"}`: "include",
		`{"customer":"cus_1","pending_invoice_items_behavior":"exclude"}`: "exclude",
		`{"customer":"cus_1","subscription":"sub_1"}`:                     "",
		`{"from_invoice":{"action":"revision","invoice":"in_1"}}`:         "",
	} {
		fixture.MustCall("stripe.create_invoice", arguments)
		require.Equal(t, expected, server.getLastRequest().form.Get("pending_invoice_items_behavior"), arguments)
	}
}

func TestStripeIdempotencyMismatchIsInDoubt(t *testing.T) {
	fixture, server := startFake(t, stripeCase)
	server.stubNextResponse(400, object{"error": object{"type": "idempotency_error", "message": "The key was used with other parameters."}})
	_, err := fixture.NewStep("stripe.create_invoice", `{"customer":"cus_1"}`).Resolve()
	requireErrorType[*effect.Doubt](t, err)
}

func TestHTTPKeepsLargeIntegersExact(t *testing.T) {
	fixture, server := startFake(t, plainHTTP)
	payload := `{"id":` + largeInteger + `}`
	server.stubNextResponse(200, []byte(payload))
	require.Contains(t, fixture.MustCall("http.post", `"/x", {"json":`+payload+`,"query":`+payload+`}`), `"body":`+payload)
	require.Equal(t, []string{payload, largeInteger}, []string{string(server.getLastRequest().body), server.getLastRequest().query("id")})
	fixture.MustCall("http.post", `"/x", {"form":`+payload+`}`)
	require.Equal(t, largeInteger, server.getLastRequest().form.Get("id"))

	server.stubNextResponse(409, []byte(payload))
	_, err := fixture.Call("http.post", `"/x"`)
	body, err := json.Marshal(requireCode(t, provider.HTTPError, err).Details["body"])
	require.NoError(t, err)
	require.Equal(t, payload, string(body))
}

func TestMCPCallKeepsLargeIntegersAndMarkupExact(t *testing.T) {
	markup := strings.Repeat("<td>a</td>", 200_000)
	testCase := *mcpCase
	testCase.routes = func(server *fakeProvider) {
		addMCPRoutes(server).AddTool(&mcp.Tool{Name: "echo", InputSchema: object{"type": "object"}}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: request.Params.Arguments, Content: []mcp.Content{&mcp.TextContent{Text: markup}}}, nil
		})
	}
	fixture, _ := startFake(t, &testCase)
	result := fixture.MustCall("mcp.call", `"echo",{"id":`+largeInteger+`}`)
	require.True(t, strings.Contains(result, `"structuredContent":{"id":`+largeInteger+`}`))
	require.Less(t, len(result), len(markup)+200)
}

func TestReplySizeIsMeasuredWithoutHTMLEscapes(t *testing.T) {
	fixture, server := startFake(t, plainHTTP)
	markup := strings.Repeat("<td>a</td>", 200_000)
	for contentType, body := range map[string]string{"text/html": markup, "application/json": `["` + markup + token + `"]`} {
		server.stubNextResponse(200, []byte(body), "Content-Type", contentType)
		require.Less(t, len(fixture.MustCall("http.post", `"/x"`)), len(markup)+500, contentType)
	}
}

func TestIntegerParameterAcceptsLargeIntegerString(t *testing.T) {
	fixture, server := startFake(t, githubCase)
	fixture.MustCall("github.create_issue", repo+`"title":"t","milestone":"`+largeInteger+`"}`)
	require.Contains(t, string(server.getLastRequest().body), `"milestone":`+largeInteger)
	for _, milestone := range []string{"12", "+" + largeInteger, largeInteger + ".5"} {
		_, err := fixture.Call("github.create_issue", repo+`"title":"t","milestone":"`+milestone+`"}`)
		requireCode(t, apierror.InvalidArgument, err)
	}
}
