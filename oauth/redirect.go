package oauth

import (
	"net/url"
	"slices"
	"strings"

	"croft/internal/apierror"
)

const maxURLLength = 2048

// browserSchemes are handled by browsers themselves, so they cannot identify an app.
var browserSchemes = strings.Fields(`about blob chrome content data file filesystem ftp intent jar javascript
	mailto vbscript view-source ws wss`)

// checkRedirect allows HTTPS, HTTP on loopback, and an app's own scheme (RFC 8252).
func checkRedirect(uri string) error {
	u, err := url.Parse(uri)
	var reason string
	switch {
	case err != nil || !u.IsAbs() || len(uri) > maxURLLength || strings.ContainsAny(uri, ` \`):
		reason = "it must be an absolute URI"
	case slices.Contains(browserSchemes, u.Scheme):
		reason = "that scheme is not allowed"
	case u.User != nil || strings.Contains(uri, "#"):
		reason = "it must have no user name and no fragment"
	case u.Scheme == "http" && !isLoopback(u), u.Scheme == "https" && u.Hostname() == "":
		reason = "it must be https with a host, or http on localhost"
	default:
		return nil
	}
	return apierror.New(invalidRedirectURI, "cannot redirect to %.100q: %s", uri, reason)
}

// isSameRedirect compares exactly, except for a loopback port, which an app chooses on each run.
func isSameRedirect(registered, requested string) bool {
	return checkRedirect(requested) == nil && withoutLoopbackPort(registered) == withoutLoopbackPort(requested)
}

func withoutLoopbackPort(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "http" && isLoopback(u) {
		return strings.Replace(uri, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
	}
	return uri
}
