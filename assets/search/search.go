// Package search owns the full-text index: one bleve index for each workspace, opened by its first search.
//
// An index is derived data, and writes do not update it. Each search first synchronizes it with the sources whose tables have
// changed, which also recovers from a crash or a lost index. The package only reads kv.
package search

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

const (
	maxHits       = 20
	maxQueryBytes = 500
	// maxOpen bounds the indexes that stay open between searches.
	maxOpen = 8
)

// Source is one kind of searchable item.
type Source struct {
	Kind          string
	RequiredScope account.Scope
	// Table is a kv table that is written whenever an item changes.
	Table string
	// IsLineBased limits a snippet to one line, as for code. The text's first line is a summary.
	IsLineBased bool
	// List returns up to limit items, starting after the given key.
	List func(tx *kv.Tx, access account.Access, after string, limit int) ([]Item, error)
	// Load returns an item's content, or a not_found error.
	Load func(tx *kv.Tx, access account.Access, key string) (Content, error)
}

// Content is an item's searchable text, with its revision at the time it was read.
type Content struct{ Revision, Title, Text string }

// Item identifies a searchable item. Its Revision changes whenever its text does.
type Item struct{ Key, Revision string }

// Hit is one search result. Key is an artifact's id, or else a name.
type Hit struct{ Kind, Key, Title, Snippet string }

// Options configure an Index.
type Options struct {
	DB      *kv.DB
	Dir     string
	Sources []Source
	// Redact masks the secrets in a text before it is indexed or shown.
	Redact func([]byte) []byte
	// Personal creates a separate index for each person in each workspace, for private content.
	Personal bool
}

// Index searches every workspace. It is safe for concurrent use.
type Index struct {
	Options
	mu     sync.Mutex
	shards map[shardID]*shard
	// recent holds the shards that may be open, most recently used last.
	recent []*shard
}

// New returns an Index. It opens no file.
func New(options Options) *Index { return &Index{Options: options, shards: map[shardID]*shard{}} }

// Search returns the best matches for plain text, among the kinds that the caller may read.
// Each word must be in a match, whole or as the start of a word.
func (x *Index) Search(ctx context.Context, access account.Access, query string) ([]Hit, error) {
	if len(query) > maxQueryBytes {
		return nil, apierror.Limit("the search query must be at most %d bytes, got %d", maxQueryBytes, len(query))
	}
	if err := access.Identity().RequireInteractive(); x.Personal && err != nil {
		return nil, err
	}
	terms := parseQueryTerms(query)
	sources := slices.DeleteFunc(slices.Clone(x.Sources), func(source Source) bool { return !access.Can(source.RequiredScope) })
	hits := []Hit{}
	if len(terms) == 0 || len(sources) == 0 {
		return hits, nil
	}
	found, err := x.findEntries(ctx, access, sources, terms)
	if err != nil {
		return nil, err
	}
	for _, id := range found {
		kind, key := id.splitKindAndKey()
		source := sources[slices.IndexFunc(sources, func(source Source) bool { return source.Kind == kind })]
		content, err := x.loadContent(access, source, key)
		if source.IsLineBased {
			content.Text = getLineAt(content.Text, findFirstMatch(content.Text, terms))
		}
		if err == nil {
			hits = append(hits, Hit{Kind: kind, Key: key, Title: content.Title, Snippet: buildSnippet(content.Text, terms)})
		} else if apierror.GetCode(err) != apierror.NotFound {
			return nil, err
		}
	}
	return hits, nil
}

func (x *Index) loadContent(access account.Access, source Source, key string) (Content, error) {
	content, err := kv.Read(x.DB, func(tx *kv.Tx) (Content, error) { return source.Load(tx, access, key) })
	content.Title, content.Text = string(x.Redact([]byte(content.Title))), string(x.Redact([]byte(content.Text)))
	return content, err
}

func (x *Index) findEntries(ctx context.Context, access account.Access, sources []Source, terms []string) ([]entryID, error) {
	id := shardID{workspace: access.Workspace()}
	if x.Personal {
		id.person = access.Actor().Person
	}
	s := x.getShard(id)
	defer x.evictShards(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	found, err := s.findEntries(ctx, access, sources, terms)
	if err != nil && ctx.Err() == nil {
		slog.Warn("a search index is being rebuilt", "workspace", access.Path(), "error", err)
		if err = s.remove(); err == nil {
			found, err = s.findEntries(ctx, access, sources, terms)
		}
	}
	return found, err
}

type shardID struct{ workspace, person uuid.UUID }

func (x *Index) getShard(id shardID) *shard {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.shards[id] == nil {
		dir := filepath.Join(x.Dir, id.workspace.String())
		if id.person != uuid.Nil {
			dir = filepath.Join(dir, id.person.String())
		}
		x.shards[id] = &shard{owner: x, workspace: id.workspace, dir: dir}
	}
	return x.shards[id]
}

// evictShards marks used as most recently used, and closes the least recently used shards beyond maxOpen.
func (x *Index) evictShards(used *shard) {
	x.mu.Lock()
	x.recent = append(slices.DeleteFunc(x.recent, func(s *shard) bool { return s == used }), used)
	extra := slices.Clone(x.recent[:max(len(x.recent)-maxOpen, 0)])
	x.recent = x.recent[len(extra):]
	x.mu.Unlock()
	closeShards(extra)
}

func closeShards(shards []*shard) {
	for _, s := range shards {
		s.mu.Lock()
		s.close()
		s.mu.Unlock()
	}
}

// DropWorkspace removes a workspace's indexes.
func (x *Index) DropWorkspace(workspace uuid.UUID) error {
	x.mu.Lock()
	open := slices.DeleteFunc(slices.Clone(x.recent), func(s *shard) bool { return s.workspace != workspace })
	x.mu.Unlock()
	closeShards(open)
	return x.DropPerson(workspace, uuid.Nil)
}

// DropPerson removes one index of a Personal Index.
func (x *Index) DropPerson(workspace, person uuid.UUID) error {
	s := x.getShard(shardID{workspace, person})
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remove()
}

// Close closes the open indexes.
func (x *Index) Close() {
	x.mu.Lock()
	open := x.recent
	x.recent = nil
	x.mu.Unlock()
	closeShards(open)
}
