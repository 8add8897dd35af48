package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"croft/internal/apierror"
	croftmcp "croft/mcp"
	"croft/records"
)

// transferFlags are those that import and export share.
type transferFlags struct {
	clientFlags
	Scope  string `help:"The workspace, as org/workspace. By default your only one."`
	Format string `placeholder:"csv|jsonl|parquet" help:"The format. By default the file's extension gives it, and with no file it is csv."`
	Stream string `arg:"" help:"The stream's name."`
}

// sendRequest returns the response if its status is 200, and otherwise an error.
func (f transferFlags) sendRequest(ctx context.Context, method, file string, query url.Values, body io.Reader) (*http.Response, error) {
	if file == "-" {
		file = "csv"
	}
	format, err := records.ParseFormat(cmp.Or(f.Format, file))
	if err != nil {
		return nil, apierror.ToPublic(err).WithHint("Name one with --format.")
	}
	server, err := f.getServerURL()
	if err != nil {
		return nil, err
	}
	scope, err := f.resolveScope(ctx)
	if err != nil {
		return nil, err
	}
	query.Set("format", format.Name)
	org, workspace, _ := strings.Cut(scope, "/")
	address := fmt.Sprint(server, croftmcp.TransferPath, url.PathEscape(org), "/", url.PathEscape(workspace), "/", url.PathEscape(f.Stream), "?", query.Encode())
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	response, err := bearerTransport{f.Key}.RoundTrip(request)
	if err != nil && apierror.GetCode(err) == "" && method == http.MethodPost {
		return nil, newResponseLostError(err)
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("stream %q was not found in %s, or this key does not open that workspace", f.Stream, scope)
	}
	var errorBody struct{ Error *apierror.Error }
	if json.NewDecoder(response.Body).Decode(&errorBody) != nil || errorBody.Error == nil {
		return nil, errors.New("the server answered " + response.Status)
	}
	return nil, errorBody.Error
}

// newResponseLostError reports an import that may have been stored, so that a retry could duplicate its rows.
func newResponseLostError(cause error) error {
	return fmt.Errorf("the server's answer was lost, so count the stream's rows before you try again: %w", cause)
}

func (f transferFlags) resolveScope(ctx context.Context) (string, error) {
	if f.Scope != "" {
		return f.Scope, nil
	}
	session, err := f.openSession(ctx, croftmcp.Path)
	if err != nil {
		return "", err
	}
	defer session.Close()
	return (&checkout{session: session}).getDefaultScope(ctx)
}

// newProgressBar returns a writer that counts bytes, and is visible only on a terminal. size is -1 if unknown.
func newProgressBar(description string, size int64) *progressbar.ProgressBar {
	if size == 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return progressbar.DefaultBytesSilent(-1)
	}
	return progressbar.DefaultBytes(size, description)
}
