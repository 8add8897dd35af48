// Package artifact stores hosted pages with their versions and share links, and limits each page
// to the queries, documents, files and hooks that it declares.
package artifact

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Visibility says who can open an artifact.
type Visibility string

// The two visibilities. Members can open an artifact under either.
const (
	ForMembers Visibility = "members"
	ByLink     Visibility = "link"
)

// SharePath is the path prefix of a share_url, followed by its token.
const SharePath = "/share/"

// VersionInfo is the immutable metadata of one version. It excludes the HTML.
type VersionInfo struct {
	Version int `json:"version"`
	// Hash covers the title, the HTML and the declarations.
	Hash  string `json:"hash"`
	Title string `json:"title"`
	Declarations
	Size      int           `json:"size"`
	Author    account.Actor `json:"author"`
	UpdatedAt time.Time     `json:"updated_at"`
}

// Artifact is a hosted page at its latest version.
type Artifact struct {
	ID  uuid.UUID `json:"artifact_id"`
	URL string    `json:"url"`
	// ShareURL is set only for a caller whose scopes cover all of the page's declarations.
	ShareURL   string     `json:"share_url,omitempty"`
	Visibility Visibility `json:"visibility"`
	VersionInfo
}

// artifactRow holds the share token separately from the versions, so that restoring a version never shares the page again.
type artifactRow struct {
	ID     uuid.UUID   `cbor:"ID"`
	Latest VersionInfo `cbor:"Latest"`
	// ShareToken is empty while the page is for members.
	ShareToken string `cbor:"ShareToken"`
}

var (
	artifactRows     = kv.NewWorkspaceTable[artifactRow]("artifacts")
	artifactVersions = kv.NewWorkspaceTable[VersionInfo]("artifact_versions")
	// artifactSources is keyed by artifact and version hash, so a restore copies nothing.
	artifactSources = kv.NewWorkspaceTable[string]("artifact_sources")
	// artifactHashes duplicates each latest hash in a small row, so that the search index can scan thousands quickly.
	artifactHashes = kv.NewWorkspaceTable[string]("artifact_hashes")
)

// Service creates, updates, reads and deletes artifacts.
type Service struct {
	DB    *kv.DB
	Clock clockwork.Clock
	// BaseURL is the server's public address.
	BaseURL string
	// CheckSQL validates a declared query.
	CheckSQL func(ctx context.Context, access account.Access, sql string) error
}

func buildKey(access account.Access, id uuid.UUID) kv.Key { return kv.ID(access.Workspace()).ID(id) }

func findArtifact(tx *kv.Tx, access account.Access, requiredScope account.Scope, id string) (artifactRow, error) {
	if err := access.Require(requiredScope); err != nil {
		return artifactRow{}, err
	}
	parsed, _ := uuid.Parse(id) // a malformed id finds nothing
	row, found := artifactRows.Get(tx, buildKey(access, parsed))
	if !found {
		return row, apierror.NewNotFound()
	}
	return row, nil
}

func (a *Service) buildArtifact(access account.Access, row artifactRow) Artifact {
	artifact := Artifact{
		ID: row.ID, URL: a.BaseURL + "/" + access.Path() + "/artifacts/" + row.ID.String(), Visibility: ForMembers, VersionInfo: row.Latest,
	}
	if row.ShareToken != "" {
		if artifact.Visibility = ByLink; row.Latest.checkScopes(access) == nil {
			artifact.ShareURL = a.BaseURL + SharePath + row.ShareToken
		}
	}
	return artifact
}

// Get returns an artifact of the caller's workspace, or a not_found error.
func (a *Service) Get(tx *kv.Tx, access account.Access, id string) (Artifact, error) {
	row, err := findArtifact(tx, access, account.ArtifactsRead, id)
	if err != nil {
		return Artifact{}, err
	}
	return a.buildArtifact(access, row), nil
}

// List returns up to limit artifacts (all, if zero), newest first. before is empty, or the id of the last one seen.
func (a *Service) List(tx *kv.Tx, access account.Access, before string, limit int) ([]Artifact, error) {
	if err := access.Require(account.ArtifactsRead); err != nil {
		return nil, err
	}
	last := uuid.Max
	if before != "" && last.UnmarshalText([]byte(before)) != nil {
		return nil, apierror.Invalid("cursor must be the next_cursor of an earlier page, got %.60q", before)
	}
	list := []Artifact{}
	for _, row := range artifactRows.ScanBack(tx, kv.ID(access.Workspace()), buildKey(access, last)) {
		if list = append(list, a.buildArtifact(access, row)); len(list) == limit {
			break
		}
	}
	return list, nil
}

// LatestHash is an artifact's id and its latest hash.
type LatestHash struct{ ID, Hash string }

// ListHashes returns up to limit latest hashes in id order, starting after the given id, or from the first if it is empty.
func (a *Service) ListHashes(tx *kv.Tx, access account.Access, after string, limit int) (list []LatestHash, err error) {
	if err := access.Require(account.ArtifactsRead); err != nil {
		return nil, err
	}
	last, _ := uuid.Parse(after) // the zero id sorts first
	for key, hash := range artifactHashes.ScanFrom(tx, kv.ID(access.Workspace()), buildKey(access, last).Int(0)) {
		if list = append(list, LatestHash{uuid.UUID(key[len(last):]).String(), hash}); len(list) == limit {
			break
		}
	}
	return list, nil
}

// ListVersions returns up to limit versions (all, if zero), newest first, that are older than before (any, if zero).
func (a *Service) ListVersions(tx *kv.Tx, access account.Access, id string, before, limit int) ([]VersionInfo, error) {
	row, err := findArtifact(tx, access, account.ArtifactsRead, id)
	if err != nil {
		return nil, err
	}
	if before == 0 {
		before = row.Latest.Version + 1
	}
	key, list := buildKey(access, row.ID), []VersionInfo{}
	for _, version := range artifactVersions.ScanBack(tx, key, key.Int(int64(before))) {
		if list = append(list, version); len(list) == limit {
			break
		}
	}
	return list, nil
}

// GetSource returns one version (the latest, if zero) with its HTML.
func (a *Service) GetSource(tx *kv.Tx, access account.Access, id string, number int) (version VersionInfo, html string, err error) {
	row, err := findArtifact(tx, access, account.ArtifactsRead, id)
	if err != nil {
		return version, "", err
	}
	if number == 0 {
		number = row.Latest.Version
	}
	return loadVersion(tx, buildKey(access, row.ID), number)
}

func loadVersion(tx *kv.Tx, artifact kv.Key, number int) (VersionInfo, string, error) {
	version, found := artifactVersions.Get(tx, artifact.Int(int64(number)))
	if !found {
		return version, "", apierror.NewNotFound()
	}
	html, _ := artifactSources.Get(tx, artifact.Text(version.Hash))
	return version, html, nil
}

// Delete permanently removes an artifact and all its versions.
func (a *Service) Delete(access account.Access, id string) error {
	return a.DB.Update(func(tx *kv.Tx) error {
		row, err := findArtifact(tx, access, account.ArtifactsWrite, id)
		if err != nil {
			return err
		}
		key := buildKey(access, row.ID)
		artifactRows.Delete(tx, key)
		artifactHashes.Delete(tx, key)
		artifactVersions.DeletePrefix(tx, key)
		artifactSources.DeletePrefix(tx, key)
		access.Record(tx, a.Clock.Now(), "Deleted the artifact "+row.Latest.Title)
		return nil
	})
}
