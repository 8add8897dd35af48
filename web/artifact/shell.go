package artifact

import (
	"fmt"
	"net/http"

	"croft/assets/artifact"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/web/request"
	"croft/web/ui"
)

const (
	memberPattern = "/artifacts/{id}"
	sharedPattern = artifact.SharePath + "{token}"
	// FramePath is the path of the empty document that ServeFrame sends.
	FramePath = "/artifacts/frame"

	// The sandbox allows forms so that submit events fire; the policy's form-action blocks the submission.
	frameSandbox = "allow-scripts allow-forms"
	framePolicy  = "sandbox " + frameSandbox + "; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " +
		"img-src data: blob:; media-src data: blob:; font-src data: blob:; form-action 'none'; base-uri 'none'; " +
		"frame-ancestors 'self'; require-trusted-types-for 'script'; trusted-types default"
)

// viewerContext is a request from a viewer of an artifact.
type viewerContext struct {
	*request.Context
	page artifact.View
	// member is nil unless the viewer is signed in and can open the page's workspace.
	member *account.Access
}

// loadViewer reads the artifact on every request, so a change to its link or declarations applies immediately.
func (h *Handlers) loadViewer(rc *request.Context) (viewer viewerContext, err error) {
	viewer.Context = rc
	token := rc.Request.PathValue("token")
	viewer.page, err = kv.Read(h.DB, func(tx *kv.Tx) (artifact.View, error) {
		if token != "" {
			return artifact.OpenByLink(tx, token)
		}
		return artifact.OpenAsMember(tx, rc.Access, rc.Request.PathValue("id"))
	})
	if err != nil || !rc.IsSignedIn() {
		return viewer, err
	}
	if access, err := h.Accounts.Open(rc.Identity, viewer.page.Access.Path()); err == nil {
		viewer.member = &access
	} else if token == "" || apierror.GetCode(err) != apierror.NotFound {
		return viewer, err
	}
	return viewer, nil
}

// showArtifact renders the shell, which contains none of the artifact's markup.
func (h *Handlers) showArtifact(rc *request.Context) error {
	viewer, err := h.loadViewer(rc)
	if err != nil {
		return err
	}
	rc.AllowFrames()
	rc.Writer.Header().Set("X-Robots-Tag", "noindex, nofollow")
	return rc.Render(shellPage(viewer))
}

// ServeFrame sends the same empty document for every artifact. The shell posts the markup into it, so no URL serves that
// markup, and the artifact cannot read its own URL or share link.
func ServeFrame(w http.ResponseWriter, _ *http.Request) {
	script := ui.ReadStaticFile("artifact-frame.js")
	request.SetFrameHeaders(w.Header(), framePolicy)
	_, _ = fmt.Fprintf(w, `<!doctype html><meta name="color-scheme" content="light dark"><script type="module">%s</script>`, script)
}
