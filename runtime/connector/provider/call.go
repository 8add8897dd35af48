package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/egress"
	"croft/oauth/account"
	"croft/runtime/connector/redact"
	"croft/runtime/effect"
)

// Connection is a decrypted connection. It is immutable and shared between calls.
type Connection struct {
	// ID changes each time the connection is created or replaced.
	ID       uuid.UUID
	Alias    string
	Provider *Provider
	Settings Args
	// Metadata is what the provider stored with Vault.SaveMetadata. It is not secret.
	Metadata Args
	// Base is the base URL. It is nil for a provider without a fixed address.
	Base     *url.URL
	Guard    egress.Guard
	Redactor redact.Redactor
	// Header is the headers setting, which every request carries.
	Header http.Header
	// Token is the API key or access token. Expires is zero if its expiry is unknown.
	Token   string
	Expires time.Time
}

// Vault lets a call update its stored connection.
type Vault interface {
	// RefreshToken returns the connection with a newer token than stale has, or a NeedsReauth error.
	RefreshToken(ctx context.Context, stale *Connection) (*Connection, error)
	// SaveMetadata replaces the connection's metadata.
	SaveMetadata(metadata Args) error
}

// Call is one attempt of one method call.
type Call struct {
	Context context.Context
	// Conn is replaced when the token is refreshed.
	Conn    *Connection
	Vault   Vault
	Args    Args
	Safety  Safety
	Attempt effect.Attempt
	Access  account.Access
	Files   *file.Store
	Clock   clockwork.Clock
	// Tokens counts the model tokens that the call has used.
	Tokens int64
}

// ErrWriteNotFound means that Lookup did not find the write. It may still have happened: listings lag, and people delete
// things.
var ErrWriteNotFound = &effect.Unknown{Err: apierror.New(ProviderError, "the write's reply was lost, and the provider shows no trace of it")}

// GetWriteID returns 32 hex digits that identify this write and can be stored at the provider.
func (c *Call) GetWriteID() string {
	sum := sha256.Sum256([]byte(c.Attempt.Key))
	return hex.EncodeToString(sum[:16])
}

// GetLookupStart returns a time before the write, with a margin for clock skew.
func (c *Call) GetLookupStart() time.Time { return c.Attempt.FirstSent.Add(-10 * time.Minute) }

// OpenFile opens a file handle.
func (c *Call) OpenFile(handle file.Handle) (*os.File, error) {
	file, err := c.Files.Open(c.Access, handle)
	if apierror.GetCode(err) == apierror.NotFound {
		return nil, apierror.New(apierror.NotFound, "this workspace does not hold the file %q", handle.Name).
			WithHint("Pass a handle from ctx.files.get, ctx.files.put or a download, unchanged.")
	}
	return file, err
}

// SaveFile stores downloaded content and returns its handle. The file is not added to the workspace's file list.
func (c *Call) SaveFile(name, contentType string, content io.Reader) (file.Handle, error) {
	return c.Files.Stage(c.Access, name, validateMediaType(c.Conn.Redactor.Text(contentType)), c.Conn.Redactor.Reader(content))
}

// WithValidToken calls send, after refreshing a token that is about to expire. If the provider rejects the token, it refreshes
// it and calls send once more.
func (c *Call) WithValidToken(send func() error) error {
	refreshable := c.Conn.Settings.Has("refresh_token")
	remaining := c.Conn.Expires.Sub(c.Clock.Now())
	if expiring := !c.Conn.Expires.IsZero() && remaining < time.Minute; refreshable && (c.Conn.Token == "" || expiring) {
		if err := c.refreshToken(); err != nil && remaining <= 0 {
			return err
		}
	}
	err := send()
	if _, mayHaveWritten := errors.AsType[*effect.Unknown](err); !refreshable || mayHaveWritten || apierror.GetCode(err) != NeedsReauth {
		return err
	}
	if err := c.refreshToken(); err != nil {
		return err
	}
	return send()
}

func (c *Call) refreshToken() error {
	refreshed, err := c.Vault.RefreshToken(c.Context, c.Conn)
	if err == nil {
		c.Conn = refreshed
	}
	return err
}

// ClassifyTransportError classifies an error that prevented a response.
func (c *Call) ClassifyTransportError(err error, mayHaveWritten bool) error {
	if coded, ok := errors.AsType[*apierror.Error](err); ok && !mayHaveWritten {
		return coded
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the URL itself may be a secret
	}
	return wrapTransientError(apierror.New(NetworkError, "no answer from %s: %v", c.Conn.Alias, err), mayHaveWritten)
}

func wrapTransientError(err error, mayHaveWritten bool) error {
	if mayHaveWritten {
		return &effect.Unknown{Err: err}
	}
	return &effect.Retry{Err: err}
}

// NewMalformedError returns the error for a successful response that cannot be parsed.
func (c *Call) NewMalformedError(response *Response) error {
	return wrapTransientError(apierror.New(ProviderError, "%s answered %d with a reply that Croft cannot read", c.Conn.Alias, response.Status).
		WithHint("If the connection sets base_url, check it.").WithDetails(c.buildErrorDetails(response)), response.mayHaveWritten)
}
