package mcp

import (
	"io"

	"croft/oauth"
	"croft/oauth/account"
)

// authorizedReader fails once access is revoked, so that an import in progress stores nothing.
type authorizedReader struct {
	source io.Reader
	oauth  *oauth.Server
	access account.Access
}

func (r authorizedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if revoked := r.oauth.CheckAccess(r.access); revoked != nil {
		return 0, revoked
	}
	return n, err
}

// authorizedWriter fails once access is revoked, which aborts an export in progress.
type authorizedWriter struct {
	destination io.Writer
	oauth       *oauth.Server
	access      account.Access
}

func (w authorizedWriter) Write(p []byte) (int, error) {
	if err := w.oauth.CheckAccess(w.access); err != nil {
		return 0, err
	}
	return w.destination.Write(p)
}
