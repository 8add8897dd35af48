// Package engine runs inside the SQL worker process. It owns the DuckDB files, applies journal entries to them, and
// executes queries. It may be killed at any moment, and never accesses kv.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/worker"
	"croft/records/internal/duck"
)

// Request asks for one job.
type Request struct {
	// ID lets a later request cancel this one.
	ID        uint64
	Workspace uuid.UUID
	// Timeout is zero for none.
	Timeout time.Duration
	// MinMark is the number of the last journal entry that the workspace's file must already hold.
	MinMark int64

	Apply   *Apply   `cbor:",omitempty"`
	Query   *Query   `cbor:",omitempty"`
	Convert *Convert `cbor:",omitempty"`
	// Verify reads all of the workspace's rows.
	Verify bool
	// Close closes the workspace's database, once nothing uses it.
	Close bool
	// Cancel interrupts the request that has the same ID.
	Cancel bool
}

// Reply is a job's result or its failure.
type Reply struct {
	Result    Result
	Converted Converted
	// Mark is the number of the last journal entry in the workspace's file.
	Mark int64
	// DamageReason is set if Failure comes from a damaged file.
	DamageReason string

	APIError    *apierror.Error
	Failure     string
	OutOfMemory bool
	TimedOut    bool
	// DiskErrorReason is set if Failure is a failed file operation.
	DiskErrorReason string
}

// Result is the result of a query.
type Result struct {
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
	// Rows is a list of objects whose fields are in the order of Columns.
	Rows      json.RawMessage `json:"rows"`
	Truncated bool            `json:"truncated"`
}

const (
	dirVariable    = "CROFT_RECORDS_DIR"
	memoryVariable = "CROFT_RECORDS_MEMORY"
)

// NewWorkerKind describes a worker that uses paths relative to dir, so that DuckDB's messages never contain an absolute
// path.
func NewWorkerKind(dir string, memory uint64) worker.Kind[Request, Reply] {
	return worker.Kind[Request, Reply]{
		Name: "sql", Memory: memory, Concurrent: true, Idle: 5 * time.Minute,
		Env: []string{dirVariable + "=" + dir, fmt.Sprint(memoryVariable, "=", memory)},
	}
}

// ServeIfWorker returns at once unless this process was started as the SQL worker.
func ServeIfWorker() {
	var memory uint64
	if _, err := fmt.Sscan(os.Getenv(memoryVariable), &memory); err != nil {
		return
	}
	dir := os.Getenv(dirVariable)
	if err := os.Chdir(dir); err != nil {
		panic(err)
	}
	// DuckDB counts only part of what it allocates, so it gets only part of the limit.
	e := &engine{dir: dir, memory: fmt.Sprint(memory/10*6, "B")}
	kind := NewWorkerKind(dir, memory)
	kind.ServeIfWorker(e.handleRequest)
}

type engine struct {
	dir, memory string
	cancels     sync.Map

	mu sync.Mutex
	// open has the most recently used database last.
	open []*database
}

func (e *engine) handleRequest(request Request) (reply Reply) {
	if request.Cancel {
		if cancel, running := e.cancels.Load(request.ID); running {
			cancel.(context.CancelFunc)()
		}
		return reply
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	e.cancels.Store(request.ID, cancel)
	defer e.cancels.Delete(request.ID)
	if request.Timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, request.Timeout)
		defer stop()
	}

	err := e.executeRequest(ctx, request, &reply)
	switch {
	case err == nil:
		return reply
	case isFatal(err):
		panic(err) // DuckDB refuses all work on that database until it is reopened
	case getDamageReason(err) != "":
		return Reply{Failure: err.Error(), DamageReason: getDamageReason(err)}
	case apierror.GetCode(err) != "":
		return Reply{APIError: apierror.ToPublic(err)}
	}
	return Reply{
		Failure: err.Error(), TimedOut: errors.Is(err, context.DeadlineExceeded),
		OutOfMemory: duck.GetErrorClass(err) == duck.OutOfMemory, DiskErrorReason: getDiskErrorReason(err),
	}
}

func (e *engine) executeRequest(ctx context.Context, request Request, reply *Reply) (err error) {
	switch {
	case request.Close:
		e.closeDatabase(request.Workspace)
		return nil
	case request.Convert != nil:
		reply.Converted, err = e.convertFile(ctx, request.Convert)
		return err
	}
	if err = e.useDatabase(ctx, request, reply); err != nil {
		err = fmt.Errorf("%s: %w", filepath.Join(e.dir, request.Workspace.String(), FileName), err)
	}
	return err
}

func (e *engine) useDatabase(ctx context.Context, request Request, reply *Reply) error {
	db, err := e.acquireDatabase(request.Workspace, request.MinMark)
	if err != nil {
		return err
	}
	defer e.releaseDatabase(db)
	if reply.Mark = db.mark.Load(); reply.Mark < request.MinMark {
		return newMarkError(reply.Mark, request.MinMark)
	}
	return db.WithConn(ctx, func(conn *duck.Conn) (err error) {
		switch {
		case request.Apply != nil:
			return db.applyEntries(conn, request.Apply)
		case request.Verify:
			return db.verifyBlocks(conn)
		}
		reply.Result, err = db.runQuery(conn, request.Query)
		return err
	})
}

func isFatal(err error) bool { return duck.GetErrorClass(err) == "FATAL" }

// classifyError converts a DuckDB error into an API error with newAPIError. It returns a fatal or out-of-memory error, or
// one from elsewhere, unchanged.
func classifyError(err error, newAPIError func(message string) *apierror.Error) error {
	message, fromDuckDB := errors.AsType[duck.Error](err)
	if !fromDuckDB || isFatal(err) || duck.GetErrorClass(err) == duck.OutOfMemory {
		return err
	}
	const maxMessageLength = 2000
	return newAPIError(fmt.Sprintf("%.*s", maxMessageLength, string(message)))
}
