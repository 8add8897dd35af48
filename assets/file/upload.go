package file

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// UploadTokenTTL is how long an upload token is valid.
const UploadTokenTTL = 15 * time.Minute

// upload is a single-use permission to store one file.
type upload struct {
	Name        string    `cbor:"Name"`
	ContentType string    `cbor:"ContentType"`
	Expires     time.Time `cbor:"Expires"`
	// Grantor is the caller who requested the token.
	Grantor account.Delegation `cbor:"grantor"`
}

// uploads are keyed by expiry and then the token's hash, so that the expired ones come first.
var uploads = kv.NewTable[upload]("file_uploads")

func buildUploadKey(token string) kv.Key {
	expiry, _, _ := strings.Cut(token, "-")
	seconds, _ := strconv.ParseInt(expiry, 10, 64) // a malformed token yields a key that does not exist
	return kv.Key(nil).Int(seconds).Text(string(account.HashSecret(token)))
}

// CreateUploadToken returns a token with which anyone can store one file under this name.
func (f *Store) CreateUploadToken(access account.Access, name, contentType string) (token string, expires time.Time, err error) {
	if err := access.Require(account.DataWrite); err != nil {
		return "", expires, err
	}
	if _, err := (Handle{Name: name, ContentType: contentType}).normalize(); err != nil {
		return "", expires, err
	}
	now := f.clock.Now()
	expires = now.Add(UploadTokenTTL).Truncate(time.Second).UTC()
	token = account.NewSecret(strconv.FormatInt(expires.Unix(), 10) + "-")
	return token, expires, f.db.Update(func(tx *kv.Tx) error {
		dropExpiredUploads(tx, now)
		uploads.Put(tx, buildUploadKey(token), upload{name, contentType, expires, access.Delegate()})
		return nil
	})
}

func dropExpiredUploads(tx *kv.Tx, now time.Time) {
	var expired []kv.Key
	for key, pending := range uploads.SkipDamaged().Scan(tx, nil) {
		if now.Before(pending.Expires) {
			break
		}
		expired = append(expired, slices.Clone(key))
	}
	for _, key := range expired {
		uploads.Delete(tx, key)
	}
}

// Upload consumes token and stores the content that open returns. It calls open only for a valid token, and restores the token
// if storing fails. reauthorize is called before and after the transfer, so a grantor who is revoked during it stores nothing.
func (f *Store) Upload(token string, reauthorize func(*kv.Tx, account.Delegation) (account.Access, error), open func() (io.Reader, error)) (handle Handle, err error) {
	key := buildUploadKey(token)
	var pending upload
	access, err := kv.Write(f.db, func(tx *kv.Tx) (account.Access, error) {
		pending, _ = uploads.Get(tx, key)
		access, err := reauthorize(tx, pending.Grantor)
		if err != nil || !f.clock.Now().Before(pending.Expires) {
			return account.Access{}, newInvalidTokenError()
		}
		uploads.Delete(tx, key)
		return access, nil
	})
	if err != nil {
		return handle, err
	}
	content, err := open()
	if err == nil {
		handle, err = f.Stage(access, pending.Name, pending.ContentType, content)
	}
	if err == nil {
		err = f.db.Update(func(tx *kv.Tx) error {
			if _, err := reauthorize(tx, pending.Grantor); err != nil {
				return newInvalidTokenError()
			}
			return f.Link(tx, access, handle)
		})
	}
	if err != nil {
		err = errors.Join(err, f.db.Update(func(tx *kv.Tx) error {
			uploads.Put(tx, key, pending)
			return nil
		}))
	}
	return handle, err
}

func newInvalidTokenError() error {
	return apierror.New(apierror.NotFound, "this upload URL has been used, has expired, was revoked together with its caller's access, or never existed").
		WithHint("Call file_put with upload: true for another.")
}
