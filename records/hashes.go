package records

import (
	"context"
	"io"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/records/internal/engine"
	"croft/records/internal/rows"
)

// WriteHashes writes each sequence of 64 or more hexadecimal digits in the workspace's text columns to w, one per line,
// with CSV headers in between. They include the hash of every file handle in a row, whether as JSON text or in its own
// field.
func (s *Store) WriteHashes(ctx context.Context, access account.Access, w io.Writer) error {
	streams, err := kv.Read(s.db, func(tx *kv.Tx) ([]Stream, error) { return s.ListStreams(tx, access) })
	if err != nil {
		return err
	}
	for _, stream := range streams {
		for _, column := range stream.Columns {
			if column.Type != string(rows.TextType) {
				continue
			}
			// One query for each column, so that each has the whole time limit.
			name := rows.QuoteIdentifier(column.Name)
			sql := "SELECT unnest(regexp_extract_all(" + name + ", '[0-9a-f]{64,}')) AS hash FROM " + rows.QuoteIdentifier(stream.Name) + " WHERE strlen(" + name + ") >= 64"
			err := s.Export(ctx, access, Query{SQL: sql}, engine.CSV, w)
			if apierror.GetCode(err) == SQLError && apierror.ToPublic(err).Details["missing_stream"] != nil { // it has been deleted since
				break
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
