package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
)

const maxTitleLength = 200

// Change is an update to an artifact. Nil and zero fields are left unchanged.
type Change struct {
	Title, HTML *string
	Reads       *Reads
	Hooks       *[]DeclaredHook
	// Restore is the version to start from, if not the latest.
	Restore    int
	Visibility Visibility
	// RotateLink replaces the share URL, so that the old one stops resolving.
	RotateLink bool
	// ExpectedHash, if set, must be the latest version's.
	ExpectedHash string
}

// blockedMarkupPattern matches markup that the page's frame refuses to render. It is rejected here so that the author sees the
// error, not only the viewers.
var blockedMarkupPattern = regexp.MustCompile(`(?i)srcdoc\s*=|<!entity`)

var errConcurrentUpdate = errors.New("the artifact was updated concurrently")

// Create publishes a page, which needs a title and HTML.
func (a *Service) Create(ctx context.Context, access account.Access, change Change) (Artifact, error) {
	if err := access.Require(account.ArtifactsWrite); err != nil {
		return Artifact{}, err
	}
	return a.applyChange(ctx, access, artifactRow{ID: kv.NewID()}, VersionInfo{}, "", change)
}

// Update changes a page. It makes a version unless the content comes out the same.
func (a *Service) Update(ctx context.Context, access account.Access, id string, change Change) (Artifact, error) {
	for {
		var base artifactRow
		var from VersionInfo
		var html string
		if err := a.DB.View(func(tx *kv.Tx) (err error) {
			if base, err = findArtifact(tx, access, account.ArtifactsWrite, id); err != nil {
				return err
			}
			number := base.Latest.Version
			if change.Restore != 0 {
				number = change.Restore
			}
			if from, html, err = loadVersion(tx, buildKey(access, base.ID), number); err != nil {
				return apierror.Invalid("restore_version must be 1 to %d, got %d", base.Latest.Version, number)
			}
			return nil
		}); err != nil {
			return Artifact{}, err
		}
		if change.ExpectedHash != "" && change.ExpectedHash != base.Latest.Hash {
			return Artifact{}, apierror.New(apierror.Conflict, "the artifact has changed: expected_hash %.80q is not its current hash", change.ExpectedHash).
				WithHint("Read it again, redo your change, and pass its present hash as expected_hash.")
		}
		if artifact, err := a.applyChange(ctx, access, base, from, html, change); !errors.Is(err, errConcurrentUpdate) {
			return artifact, err
		}
	}
}

// applyChange applies a change to a version and its HTML, and stores the result on top of base.
func (a *Service) applyChange(ctx context.Context, access account.Access, base artifactRow, next VersionInfo, html string, change Change) (_ Artifact, err error) {
	assignIfSet(&next.Title, change.Title)
	assignIfSet(&html, change.HTML)
	assignIfSet(&next.Reads, change.Reads)
	assignIfSet(&next.Hooks, change.Hooks)
	if err := next.validateAndHash(html); err != nil {
		return Artifact{}, err
	}
	row := base
	if row.ShareToken, err = change.resolveShareToken(access, base); err != nil {
		return Artifact{}, err
	}
	// New HTML or a share link exposes what is already declared, so both need the scopes. Removing a link does not.
	if next.Hash != base.Latest.Hash || row.ShareToken != "" {
		if err := next.checkScopes(access); err != nil {
			return Artifact{}, err
		}
	}
	if change.Reads != nil {
		if err := a.checkQueries(ctx, access, next.Reads.Queries); err != nil {
			return Artifact{}, err
		}
	}
	return kv.Write(a.DB, func(tx *kv.Tx) (Artifact, error) {
		key := buildKey(access, row.ID)
		if current, _ := artifactRows.Get(tx, key); current.Latest.Version != base.Latest.Version || current.ShareToken != base.ShareToken {
			return Artifact{}, errConcurrentUpdate
		}
		if next.Hash != base.Latest.Hash {
			next.Version, next.Author, next.UpdatedAt = base.Latest.Version+1, access.Actor(), a.Clock.Now().UTC()
			row.Latest = next
			tx.RequireSpace(access.Workspace())
			artifactVersions.Put(tx, key.Int(int64(next.Version)), next)
			artifactSources.Put(tx, key.Text(next.Hash), html)
			artifactHashes.Put(tx, key, next.Hash)
		}
		artifactRows.Put(tx, key, row)
		return a.buildArtifact(access, row), nil
	})
}

func assignIfSet[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// validateAndHash validates a version's content, and sets its size and hash.
func (v *VersionInfo) validateAndHash(html string) error {
	switch v.Title = strings.Join(strings.Fields(v.Title), " "); {
	case v.Title == "":
		return apierror.Invalid("title must not be empty")
	case utf8.RuneCountInString(v.Title) > maxTitleLength:
		return apierror.Limit("title must be at most %d characters, got %d", maxTitleLength, utf8.RuneCountInString(v.Title))
	case strings.TrimSpace(html) == "":
		return apierror.Invalid("html must not be empty")
	case len(html) > limits.Value:
		return apierror.Limit("the html is %.1f MB; the limit is %d MB", float64(len(html))/limits.MB, limits.Value/limits.MB).
			WithHint("Keep data in streams and images in files, and declare them in reads.")
	}
	if at := blockedMarkupPattern.FindStringIndex(html); at != nil {
		return apierror.Invalid("line %d of the html has %.20q, and a page with that in it cannot be shown", strings.Count(html[:at[0]], "\n")+1, html[at[0]:at[1]]).
			WithHint("Draw in the page itself, without nested documents or XML entities. In text, write = as &#61; and < as &lt;.")
	}
	if err := v.checkLimits(); err != nil {
		return err
	}
	digest := sha256.New()
	err := json.NewEncoder(digest).Encode([]any{v.Title, v.Declarations})
	_, _ = io.WriteString(digest, html) // writing to a hash cannot fail
	v.Size, v.Hash = len(html), hex.EncodeToString(digest.Sum(nil))
	return err
}

func (c Change) resolveShareToken(access account.Access, base artifactRow) (string, error) {
	shared := c.Visibility == ByLink || c.Visibility == "" && base.ShareToken != ""
	switch {
	case c.Visibility != "" && c.Visibility != ForMembers && c.Visibility != ByLink:
		return "", apierror.Invalid(`visibility must be "members" or "link", not %.40q`, c.Visibility)
	case !shared && c.RotateLink:
		return "", apierror.Invalid(`rotate_link needs visibility "link", but the artifact's is "members"`)
	case !shared:
		return "", nil
	case c.RotateLink || base.ShareToken == "":
		return newShareToken(buildKey(access, base.ID)), nil
	}
	return base.ShareToken, nil
}
