package records

import (
	"context"
	"encoding/json"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/records/internal/engine"
	"croft/records/internal/rows"
)

// Stream is a stream's schema and its number of rows.
type Stream struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	Count   int64    `json:"count"`
}

// Column has its type as SQL names it.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Description is a stream and its first few rows.
type Description struct {
	Stream
	Sample json.RawMessage `json:"sample"`
}

const sampleRows, sampleBytes = 5, 32 << 10

func newStream(schema rows.Schema) Stream {
	stream := Stream{Name: schema.Name, Count: schema.Rows, Columns: make([]Column, len(schema.Columns))}
	for i, column := range schema.Columns {
		stream.Columns[i] = Column{Name: column.Name, Type: string(column.Kinds.Type())}
	}
	return stream
}

// ListStreams returns the workspace's streams in name order. It needs no worker.
func (s *Store) ListStreams(tx *kv.Tx, access account.Access) ([]Stream, error) {
	if err := access.Require(account.DataRead); err != nil {
		return nil, err
	}
	streams := []Stream{}
	for _, schema := range schemas.Scan(tx, kv.ID(access.Workspace())) {
		streams = append(streams, newStream(schema))
	}
	return streams, nil
}

// FindStream returns the stream of that name, or a not_found error. It needs no worker.
func (s *Store) FindStream(tx *kv.Tx, access account.Access, name string) (Stream, error) {
	if err := access.Require(account.DataRead); err != nil {
		return Stream{}, err
	}
	schema, found := schemas.Get(tx, kv.ID(access.Workspace()).Text(name))
	if !found {
		return Stream{}, apierror.NewNotFound()
	}
	return newStream(schema), nil
}

// DescribeStream returns one stream with a sample, or a not_found error.
func (s *Store) DescribeStream(ctx context.Context, access account.Access, stream string) (Description, error) {
	found, err := kv.Read(s.db, func(tx *kv.Tx) (Stream, error) { return s.FindStream(tx, access, stream) })
	if err != nil {
		return Description{}, err
	}
	query := BuildSelectAll(stream)
	query.MaxRows, query.MaxBytes = sampleRows, sampleBytes
	sample, err := s.Query(ctx, access, query)
	return Description{Stream: found, Sample: sample.Rows}, err
}

// DeleteStream removes a stream with its rows and idempotency keys. It is for admins.
func (s *Store) DeleteStream(tx *kv.Tx, access account.Access, stream string) (deleted bool, err error) {
	if err := access.Require(account.DataWrite); err != nil {
		return false, err
	}
	if !access.CanAdminister() {
		return false, apierror.New(apierror.Forbidden, "only an admin can delete a stream")
	}
	key := kv.ID(access.Workspace()).Text(stream)
	schema, found := schemas.Get(tx, key)
	if found {
		schemas.Delete(tx, key)
		storedResults.DeletePrefix(tx, key)
		s.addJournalEntry(tx, access.Workspace(), engine.Entry{Number: allocateEntryNumber(tx, access.Workspace()), Stream: stream, StreamID: schema.ID})
	}
	return found, nil
}
