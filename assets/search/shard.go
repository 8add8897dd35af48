package search

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/blevesearch/bleve/v2/index/scorch"
	index "github.com/blevesearch/bleve_index_api"
	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
)

// entryID is an item's id in the index. It includes the revision, so comparing ids finds the stale entries.
type entryID string

func newEntryID(kind string, item Item) entryID {
	return entryID(kind + " " + item.Revision + " " + item.Key)
}

func (id entryID) splitKindAndKey() (kind, key string) {
	parts := strings.SplitN(string(id), " ", 3)
	return parts[0], parts[2]
}

// shard is one workspace's index. mu guards all of it.
type shard struct {
	owner     *Index
	workspace uuid.UUID
	dir       string

	mu    sync.Mutex
	index index.Index // nil while it is closed
	watch *kv.Watch
	// current holds the tables that have not changed since the index was compared with them.
	current map[string]bool
	// entries holds the index's ids, by kind.
	entries map[string]map[entryID]bool
}

var getAnalysisQueue = sync.OnceValue(func() *index.AnalysisQueue { return index.NewAnalysisQueue(2) })

func (s *shard) findEntries(ctx context.Context, access account.Access, sources []Source, terms []string) (_ []entryID, err error) {
	// bleve memory-maps its files without validating them, so a damaged file can fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in the index: %v", cause)
		}
	}()
	if s.index == nil {
		if err := s.open(); err != nil {
			return nil, err
		}
	}
	for _, table := range s.watch.TakeChangedTables() {
		delete(s.current, table)
	}
	for _, source := range sources {
		if !s.current[source.Table] {
			if err := s.syncSource(ctx, access, source); err != nil {
				return nil, err
			}
			s.current[source.Table] = true
		}
	}
	return findBestMatches(ctx, s.index, sources, terms)
}

func (s *shard) open() error {
	segments, _ := fs.Glob(os.DirFS(s.dir), "*.zap") // it fails only on a bad pattern
	for _, name := range segments {
		if err := checkSegment(filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	opened, err := scorch.NewScorch(scorch.Name, map[string]any{"path": s.dir, "bolt_timeout": "1s"}, getAnalysisQueue())
	if err == nil {
		err = opened.Open()
	}
	if err != nil {
		return err
	}
	s.index, s.watch, s.current, s.entries = opened, s.owner.DB.Watch(s.workspace), map[string]bool{}, map[string]map[entryID]bool{}
	for _, source := range s.owner.Sources {
		s.entries[source.Kind] = map[entryID]bool{}
	}
	return s.readEntries()
}

// checkSegment verifies the checksum that ends a segment's file, which bleve writes and never reads.
func checkSegment(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	digest := crc32.NewIEEE()
	var written uint32
	if _, err = io.CopyN(digest, file, info.Size()-crc32.Size); err == nil {
		err = binary.Read(file, binary.BigEndian, &written)
	}
	if err != nil || written != digest.Sum32() {
		return errors.Join(fmt.Errorf("%s is damaged", name), err)
	}
	return nil
}

func (s *shard) readEntries() error {
	reader, err := s.index.Reader()
	if err != nil {
		return err
	}
	defer reader.Close()
	all, err := reader.DocIDReaderAll()
	if err != nil {
		return err
	}
	defer all.Close()
	for {
		internal, err := all.Next()
		if internal == nil || err != nil {
			return err
		}
		id, err := reader.ExternalID(internal)
		if err != nil {
			return err
		}
		kind, _ := entryID(id).splitKindAndKey()
		s.entries[kind][entryID(id)] = true
	}
}

func (s *shard) close() {
	if s.index == nil {
		return
	}
	s.watch.Close()
	if err := s.index.Close(); err != nil {
		slog.Warn("a search index did not close cleanly", "error", err)
	}
	s.index, s.entries = nil, nil
}

func (s *shard) remove() error {
	s.close()
	return os.RemoveAll(s.dir)
}
