package request

import "net/http"

// SetFrameHeaders sets the headers of a document that only Croft may frame, and that has no network access.
func SetFrameHeaders(header http.Header, contentPolicy string) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Connection-Allowlist", "()") // blocks what CSP cannot: preconnects, DNS prefetches and WebRTC
	header.Set("X-DNS-Prefetch-Control", "off")
	header.Set("X-Frame-Options", "SAMEORIGIN")
	header.Set("Content-Type", "text/html; charset=utf-8")
}

// AllowExternalRedirect removes form-action from the policy, because browsers apply it to the redirect after a submission.
func (rc *Context) AllowExternalRedirect() {
	rc.Writer.Header().Set("Content-Security-Policy", PolicyWithoutFormAction)
}

const (
	// PolicyWithoutFormAction is DefaultPolicy for pages whose forms redirect to another origin.
	PolicyWithoutFormAction = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"manifest-src 'self'; base-uri 'none'; frame-ancestors 'none'"
	// DefaultPolicy is the default Content-Security-Policy of every page.
	DefaultPolicy = PolicyWithoutFormAction + "; form-action 'self'"
)

// previewPolicy renders untrusted markup in an opaque origin, without scripts or network access.
const previewPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'"

// AllowFrames lets the page embed same-origin frames, such as those of SendPreview.
func (rc *Context) AllowFrames() {
	rc.Writer.Header().Set("Content-Security-Policy", DefaultPolicy+"; frame-src 'self'")
}
