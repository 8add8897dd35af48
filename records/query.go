package records

import (
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/oauth/account"
	"croft/records/internal/engine"
	"croft/records/internal/rows"
)

// Query is one read-only statement.
type Query struct {
	SQL string
	// Params is empty, a JSON list for ? and $1, or a JSON object for $name.
	Params json.RawMessage
	// MaxRows and MaxBytes bound Result.Rows; 0 is no bound.
	MaxRows, MaxBytes int
	// MaskTokens masks hook and webhook URLs before the statement sees them, as they always are for a caller without runs:write.
	MaskTokens bool
}

func (q Query) buildJob(access account.Access) *engine.Query {
	return &engine.Query{
		SQL: q.SQL, Params: q.Params, MaxRows: q.MaxRows, MaxBytes: q.MaxBytes, RevealTokens: !q.MaskTokens && access.Can(account.RunsWrite),
	}
}

// Result is a query's columns, their types, and its rows as a JSON list of
// objects. Truncated says that a bound left rows out.
type Result = engine.Result

const maxSQLBytes = limits.MB

// BuildSelectAll returns the query for all rows of a stream, in append order.
func BuildSelectAll(stream string) Query {
	return Query{SQL: "SELECT * FROM " + rows.QuoteIdentifier(stream)}
}

// Query runs a statement on every row that was appended before the call.
func (s *Store) Query(ctx context.Context, access account.Access, query Query) (Result, error) {
	return s.runQuery(ctx, access, query.buildJob(access))
}

// CheckSQL validates a statement without running it. The error for a stream that does not exist yet has its name in Details,
// as missing_stream.
func (s *Store) CheckSQL(ctx context.Context, access account.Access, sql string) error {
	_, err := s.runQuery(ctx, access, &engine.Query{SQL: sql, CheckOnly: true})
	return err
}

func (s *Store) runQuery(ctx context.Context, access account.Access, job *engine.Query) (Result, error) {
	if err := access.Require(account.DataRead); err != nil {
		return Result{}, err
	}
	if len(job.SQL) > maxSQLBytes {
		return Result{}, apierror.Limit("sql is %d bytes; the limit is 1 MB", len(job.SQL)).WithHint("Pass long values and lists in params.")
	}
	// DuckDB's C API would end the text at a NUL, and run a different statement from the one that was checked.
	if strings.ContainsRune(job.SQL, 0) || !utf8.ValidString(job.SQL) {
		return Result{}, apierror.New(SQLError, "the query must be UTF-8 text without NUL characters")
	}
	if err := limits.CheckValue("params", job.Params); err != nil {
		return Result{}, err
	}
	w := s.getWorkspace(access.Workspace())
	mark, err := s.applyPendingEntries(ctx, w)
	if err != nil {
		return Result{}, err
	}
	reply, err := s.callWithWorkspaceSlot(ctx, w, engine.Request{Workspace: w.id, Query: job, MinMark: mark, Timeout: s.limits.Time})
	return reply.Result, err
}

func (s *Store) callWithWorkspaceSlot(ctx context.Context, w *workspace, request engine.Request) (engine.Reply, error) {
	if err := w.queries.Acquire(ctx, 1); err != nil {
		return engine.Reply{}, err
	}
	defer w.queries.Release(1)
	return s.callWorker(ctx, request)
}
