package search

import (
	"context"

	"github.com/blevesearch/bleve/v2/document"
	index "github.com/blevesearch/bleve_index_api"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
)

const (
	titleField, textField, kindField = "title", "text", "kind"

	listPageSize = 2000
	batchEntries = 2000
	batchBytes   = 2 * limits.MB
)

// syncSource updates the index to match source. Batches that were flushed stay applied if it is interrupted.
func (s *shard) syncSource(ctx context.Context, access account.Access, source Source) error {
	indexed := s.entries[source.Kind]
	present := make(map[entryID]bool, len(indexed))
	batch, size := index.NewBatch(), 0
	flush := func() error {
		if len(batch.IndexOps) == 0 {
			return nil
		}
		if err := s.index.Batch(batch); err != nil {
			return err
		}
		for id, entry := range batch.IndexOps {
			if indexed[entryID(id)] = true; entry == nil {
				delete(indexed, entryID(id))
			}
		}
		batch, size = index.NewBatch(), 0
		return ctx.Err()
	}
	for after, more := "", true; more; {
		items, err := kv.Read(s.owner.DB, func(tx *kv.Tx) ([]Item, error) { return source.List(tx, access, after, listPageSize) })
		if err != nil {
			return err
		}
		more = len(items) == listPageSize
		for _, item := range items {
			id := newEntryID(source.Kind, item)
			if after = item.Key; !indexed[id] {
				content, err := s.owner.loadContent(access, source, item.Key)
				if apierror.GetCode(err) == apierror.NotFound {
					continue
				} else if err != nil {
					return err
				}
				id = newEntryID(source.Kind, Item{item.Key, content.Revision}) // it may have changed since it was listed
				batch.Update(newEntry(id, source.Kind, content))
				size += len(content.Text)
			}
			if present[id] = true; size >= batchBytes || len(batch.IndexOps) >= batchEntries {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	for id := range indexed {
		if !present[id] {
			batch.Delete(string(id))
		}
	}
	return flush()
}

// newEntry indexes content without storing it. Snippets are built from the source.
func newEntry(id entryID, kind string, content Content) *document.Document {
	entry := document.NewDocument(string(id))
	for field, value := range map[string]string{kindField: kind, titleField: content.Title, textField: content.Text} {
		entry.AddField(document.NewTextFieldCustom(field, nil, []byte(value), index.IndexField, analyzer{}))
	}
	return entry
}
