package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	croftmcp "croft/mcp"
)

// metadataDir holds the state of push and pull inside a workflow's directory. Git ignores it.
const (
	metadataDir = ".croft"
	basePath    = metadataDir + "/base.json"
)

// checkoutFlags are those that push and pull share.
type checkoutFlags struct {
	clientFlags
	Scope string `help:"The workspace, as org/workspace. By default that of the last pull or push, or else your only one."`
}

// baseVersion is the version that a directory was last pulled from or pushed as.
type baseVersion struct {
	Scope    string `json:"scope"`
	Workflow string `json:"workflow"`
	ID       string `json:"workflow_id"`
	Hash     string `json:"hash"`
	// Files maps paths to digests.
	Files map[string]string `json:"files"`
}

// remoteWorkflow is the zero value for a workflow that does not exist.
type remoteWorkflow struct {
	ID         string `json:"workflow_id"`
	Name, Hash string
	Files      []string
}

// checkout is a local workflow directory with an MCP session to its workspace.
type checkout struct {
	session *mcp.ClientSession
	scope   string
	base    baseVersion
}

// openCheckout connects to dir's workspace. dir need not exist yet.
func (f checkoutFlags) openCheckout(ctx context.Context, dir string) (c *checkout, err error) {
	c = &checkout{scope: f.Scope}
	if text, err := fs.ReadFile(os.DirFS(dir), basePath); err == nil && json.Unmarshal(text, &c.base) != nil {
		return nil, fmt.Errorf("%s in %s is damaged; delete it and pull again", basePath, dir)
	}
	if c.session, err = f.openSession(ctx, croftmcp.Path); err != nil {
		return nil, err
	}
	if c.scope == "" {
		if c.scope, err = c.getDefaultScope(ctx); err != nil {
			return nil, errors.Join(err, c.session.Close())
		}
	}
	return c, nil
}

func (c *checkout) getDefaultScope(ctx context.Context) (string, error) {
	var listed struct{ Workspaces []struct{ Scope string } }
	if err := c.readJSON(ctx, "croft://workspaces", &listed); err != nil {
		return "", err
	}
	var scopes []string
	for _, workspace := range listed.Workspaces {
		scopes = append(scopes, workspace.Scope)
	}
	switch {
	case c.base.Scope != "": // even if the key is for another workspace, which must not receive the push
		return c.base.Scope, nil
	case len(scopes) == 1:
		return scopes[0], nil
	}
	return "", fmt.Errorf("give --scope; your workspaces are: %s", strings.Join(scopes, ", "))
}

func (c *checkout) readResource(ctx context.Context, uri string) (*mcp.ResourceContents, error) {
	result, err := c.session.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})
	if err != nil {
		return nil, unwrapCodedError(err)
	}
	if len(result.Contents) != 1 {
		return nil, fmt.Errorf("the server gave %d contents for %s", len(result.Contents), uri)
	}
	return result.Contents[0], nil
}

func (c *checkout) readJSON(ctx context.Context, uri string, into any) error {
	content, err := c.readResource(ctx, uri)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(content.Text), into)
}

// readText reads a text resource, following its "rest" links if it is paginated.
func (c *checkout) readText(ctx context.Context, uri string) (string, error) {
	var text strings.Builder
	for uri != "" {
		content, err := c.readResource(ctx, uri)
		if err != nil {
			return "", err
		}
		chunk := struct{ Text, Rest string }{Text: content.Text}
		if content.MIMEType == "application/json" {
			if err := json.Unmarshal([]byte(content.Text), &chunk); err != nil {
				return "", err
			}
		}
		text.WriteString(chunk.Text)
		uri = chunk.Rest
	}
	return text.String(), nil
}

func (c *checkout) buildWorkflowURI(name string) string {
	return "croft://" + c.scope + "/workflows/" + url.PathEscape(name)
}

// findWorkflow reads a workflow's metadata. It omits hidden files, so that push and pull never touch .git or similar.
func (c *checkout) findWorkflow(ctx context.Context, name string) (remote remoteWorkflow, err error) {
	if err = c.readJSON(ctx, c.buildWorkflowURI(name), &remote); apierror.GetCode(err) == apierror.NotFound {
		if err = c.readJSON(ctx, "croft://"+c.scope, &struct{}{}); apierror.GetCode(err) == apierror.NotFound {
			err = fmt.Errorf("this key reaches no workspace %s; give --scope", c.scope)
		}
	}
	remote.Files = slices.DeleteFunc(remote.Files, isHidden)
	return remote, err
}

func isHidden(name string) bool {
	return strings.Contains("/"+name, "/.") || slices.Contains(strings.Split(name, "/"), "node_modules")
}

// downloadFiles returns the files of remote, or an error if the workflow changes meanwhile.
func (c *checkout) downloadFiles(ctx context.Context, remote remoteWorkflow) (files map[string]string, err error) {
	files = map[string]string{}
	for _, name := range remote.Files {
		if files[name], err = c.readText(ctx, c.buildWorkflowURI(remote.ID)+"/files/"+name); err != nil {
			return nil, err
		}
	}
	now, err := c.findWorkflow(ctx, remote.ID)
	if err == nil && now.Hash != remote.Hash {
		err = fmt.Errorf("%s changed while it was being read; try again", remote.Name)
	}
	return files, err
}

func (c *checkout) saveBase(root *os.Root, remote remoteWorkflow, files map[string]string) error {
	text, err := json.MarshalIndent(baseVersion{c.scope, remote.Name, remote.ID, remote.Hash, computeDigests(files)}, "", "  ")
	return errors.Join(err, writeFile(root, metadataDir+"/.gitignore", "*\n"), writeFile(root, basePath, string(text)+"\n"))
}

func computeDigests(files map[string]string) map[string]string {
	sums := map[string]string{}
	for name, text := range files {
		sums[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	return sums
}

// readFiles reads the named files, and skips those that do not exist.
func readFiles(root *os.Root, names []string) (map[string]string, error) {
	files := map[string]string{}
	for _, name := range names {
		if text, err := root.ReadFile(name); err == nil {
			files[name] = string(text)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

func writeFile(root *os.Root, name, text string) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	return root.WriteFile(name, []byte(text), 0o666)
}

func isCode(name string) bool {
	return slices.Contains([]string{".ts", ".mts", ".js", ".mjs"}, path.Ext(name))
}
