package connector_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/stretchr/testify/require"

	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/connectors.md")

func TestTypes(t *testing.T) {
	fixture := connectortest.New(t)
	request := newShopRequest(t, "a")
	request.Alias = "github"
	mustConnect(t, fixture, fixture.Operator, request)
	types, err := fixture.GenerateTypes(fixture.Workflow, []string{"stripe", "github", "my-crm", "data", "stripe"})
	require.NoError(t, err)
	require.Contains(t, types, "{\n    \"github\": HttpConnection;\n    \"my-crm\": any;\n    \"stripe\": StripeConnection;\n  }")
	require.Contains(t, types, "  get_refund(args: { id: string; expand?: readonly string[] }, options?: CallOptions): Promise<any>;")
	require.NotContains(t, types, "SlackConnection")

	types, err = fixture.GenerateTypes(fixture.Workflow, nil)
	require.NoError(t, err)
	require.Contains(t, types, "WebSearchConnection")
	require.Empty(t, api.Transform(types, api.TransformOptions{Loader: api.LoaderTS}).Errors)
}

func TestCatalog(t *testing.T) {
	catalog, err := json.Marshal(new(connector.Service).GetCatalog())
	require.NoError(t, err)
	require.Contains(t, string(catalog), `{"name":"password","type":"string","required":false,"secret":true}`)
	require.Contains(t, string(catalog), `"kind":"write","on_unknown_outcome":"A person is asked"`)
}

func TestDocsAreCurrent(t *testing.T) {
	const path, mark = "../../docs/connectors.md", "<!-- The rest is written by `go generate ./runtime/connector`. -->\n"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	written, _, found := strings.Cut(string(page), mark)
	require.True(t, found)
	if current := written + mark + generateReference(); *update {
		require.NoError(t, os.WriteFile(path, []byte(current), 0o644))
	} else {
		require.Equal(t, current, string(page), "run go generate ./runtime/connector")
	}
}

func generateReference() string {
	var out strings.Builder
	for _, definition := range providers.All {
		fmt.Fprintf(&out, "\n### %s\n\n%s\n\nSettings:\n\n", definition.Name, definition.Doc)
		for _, field := range definition.Fields() {
			if field.Name == "access_token" { // the first of the OAuth fields, which come last
				out.WriteString("- A browser flow, or [its tokens](#browser-flows)\n")
				break
			}
			out.WriteString(describeField(field))
		}
		out.WriteString("\n| Method | What it does | Kind | If the outcome is unknown |\n| --- | --- | --- | --- |\n")
		for _, method := range definition.Methods {
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", method.Usage(), method.Doc, method.Kind(), method.DescribeUnknownOutcome())
		}
	}
	return out.String()
}

func describeField(field provider.Field) string {
	line := "- `" + field.Name + "`"
	if field.Required {
		line += " (required)"
	}
	if choices := field.Type.String(); strings.HasPrefix(choices, `"`) {
		line += ", `" + choices + "`"
	}
	if field.Doc != "" {
		line += ": " + field.Doc
	}
	return line + "\n"
}
