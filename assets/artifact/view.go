package artifact

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"slices"

	"github.com/google/uuid"

	"croft/assets/document"
	"croft/assets/file"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// UndeclaredRead is the error code for a page's request for something that it did not declare.
const UndeclaredRead = "undeclared_read"

// A share token is the artifact's key and a secret, so that it needs no index that could outlive a workspace.
const artifactKeyBytes, shareSecretBytes = 32, 22

func newShareToken(artifact kv.Key) string {
	secret := make([]byte, shareSecretBytes)
	_, _ = rand.Read(secret) // it never fails
	return base64.RawURLEncoding.EncodeToString(slices.Concat(artifact, secret))
}

// View is an artifact that is open for one request of a viewer.
type View struct {
	VersionInfo
	// Access covers the whole workspace, so use it only for what the page declares.
	Access account.Access
	key    kv.Key
}

// OpenAsMember opens an artifact at its URL.
func OpenAsMember(tx *kv.Tx, access account.Access, id string) (View, error) {
	row, err := findArtifact(tx, access, account.ArtifactsRead, id)
	return View{row.Latest, access, buildKey(access, row.ID)}, err
}

// OpenByLink opens an artifact by its share token. Any token but the current one yields a not_found error.
func OpenByLink(tx *kv.Tx, token string) (View, error) {
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(decoded) != artifactKeyBytes+shareSecretBytes {
		return View{}, apierror.NewNotFound()
	}
	key := kv.Key(decoded[:artifactKeyBytes])
	row, _ := artifactRows.Get(tx, key)
	if subtle.ConstantTimeCompare([]byte(row.ShareToken), []byte(token)) == 0 {
		return View{}, apierror.NewNotFound()
	}
	access, err := account.ForWorkflow(tx, uuid.UUID(key))
	return View{row.Latest, access, key}, err
}

// ReadHTML returns the page's markup.
func (v View) ReadHTML(tx *kv.Tx) (string, error) {
	_, html, err := loadVersion(tx, v.key, v.Version)
	return html, err
}

// NewUndeclaredError returns the error for an undeclared name. argument is the tool argument that would declare it.
func NewUndeclaredError(kind, name, argument string) error {
	return apierror.New(UndeclaredRead, "this page does not declare the %s %.200q", kind, name).
		WithHint("Add it to %s with artifact_update.", argument)
}

// GetQuerySQL returns a declared query.
func (v View) GetQuerySQL(name string) (string, error) {
	sql, declared := v.Reads.Queries[name]
	if !declared {
		return "", NewUndeclaredError("query", name, "reads.queries")
	}
	return sql, nil
}

// GetDocument returns a declared document, or a not_found error.
func (v View) GetDocument(tx *kv.Tx, name string) (document.Document, error) {
	if !slices.Contains(v.Reads.Documents, name) {
		return document.Document{}, NewUndeclaredError("document", name, "reads.documents")
	}
	return document.Get(tx, v.Access, name)
}

// GetFile returns a declared file's handle, or a not_found error.
func (v View) GetFile(tx *kv.Tx, files *file.Store, name string) (file.Handle, error) {
	if !slices.Contains(v.Reads.Files, name) {
		return file.Handle{}, NewUndeclaredError("file", name, "reads.files")
	}
	return files.Get(tx, v.Access, name)
}

// ListContentHashes returns the hashes of the declared documents and files, for change detection.
func (v View) ListContentHashes(tx *kv.Tx) (hashes []string) {
	for _, name := range v.Reads.Documents {
		hashes = append(hashes, document.GetHash(tx, v.Access, name))
	}
	for _, name := range v.Reads.Files {
		hashes = append(hashes, file.GetHash(tx, v.Access, name))
	}
	return hashes
}
