package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/query"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

const (
	runPath  = workspacePattern + "/runs/{run}"
	stepPath = runPath + "/steps/{step}"
)

var runResources = []resource{
	{
		path: workspacePattern + "/runs", query: "status,cursor", name: "runs", requiredScope: account.RunsRead,
		description: "The workspace's runs, newest first", read: (*Server).listRuns,
	},
	{
		path: workspacePattern + "/workflows/{workflow}/runs", query: "status,cursor", name: "workflow-runs", requiredScope: account.RunsRead,
		description: "One workflow's runs, newest first", read: (*Server).listRuns,
	},
	{
		path: runPath, name: "run", requiredScope: account.RunsRead,
		description: "A run with its input, output, error, steps and logs", read: withTransaction(readRun),
	},
	{
		path: runPath + "/steps", query: "cursor", name: "run-steps", requiredScope: account.RunsRead,
		description: "A run's steps, from the one after cursor", read: withTransaction(newPageReader("steps", addSteps)),
	},
	{
		path: runPath + "/logs", query: "cursor", name: "run-logs", requiredScope: account.RunsRead,
		description: "A run's console lines, from the one after cursor", read: withTransaction(newPageReader("logs", addLogs)),
	},
	{
		path: runPath + "/{part}", takesOffset: true, name: "run-part", requiredScope: account.RunsRead,
		description: "The whole of a run's input, output, trigger or error", read: withTransaction(readRunPart),
	},
	{
		path: stepPath, name: "step", requiredScope: account.RunsRead,
		description: "A step with its input and output", read: withTransaction(readStep),
	},
	{
		path: stepPath + "/{part}", takesOffset: true, name: "step-part", requiredScope: account.RunsRead,
		description: "The whole of a step's input, output or error", read: withTransaction(readStep),
	},
}

func buildRunURI(access account.Access, id string) string {
	return buildWorkspaceURI(access) + "/runs/" + id
}

func withTransaction(read func(*Server, *kv.Tx, *readRequest) (any, error)) func(*Server, *readRequest) (any, error) {
	return func(s *Server, r *readRequest) (any, error) {
		return kv.Read(s.DB, func(tx *kv.Tx) (any, error) { return read(s, tx, r) })
	}
}

func (s *Server) listRuns(r *readRequest) (any, error) {
	const size = 50
	runs, err := kv.Read(s.DB, func(tx *kv.Tx) ([]query.RunReport, error) {
		filter := query.RunFilter{Workflow: r.path["workflow"], Status: store.Status(r.query.Get("status")), Before: r.query.Get("cursor")}
		return s.Engine.ListRuns(tx, r.access, filter, size)
	})
	for i := range runs {
		runs[i].Error = r.summarizeFailure(runs[i].Error)
	}
	return buildListPage(r, "runs", runs, size, func(run query.RunReport) string { return run.ID.String() }), err
}

// summarizeFailure shortens an error for a list.
func (r *readRequest) summarizeFailure(failure *sandbox.Failure) *sandbox.Failure {
	if failure == nil {
		return nil
	}
	message := fmt.Sprintf("%.300s", maskCapabilities(r.caller, []byte(failure.Message)))
	return &sandbox.Failure{Code: failure.Code, Message: message, Step: failure.Step, File: failure.File, Line: failure.Line}
}

func readRun(s *Server, tx *kv.Tx, r *readRequest) (any, error) {
	details, err := s.Engine.GetRun(tx, r.access, r.path["run"])
	if err != nil {
		return nil, err
	}
	uri := buildRunURI(r.access, details.ID.String())
	view := struct {
		query.RunReport
		Input     json.RawMessage `json:"input"`
		Trigger   json.RawMessage `json:"trigger"`
		Steps     []any           `json:"steps"`
		MoreSteps string          `json:"more_steps,omitempty"`
		Logs      []any           `json:"logs"`
		MoreLogs  string          `json:"more_logs,omitempty"`
	}{RunReport: truncateRun(r.caller, details.RunReport, maxResultBytes/8, uri), Input: truncateValue(r.caller, details.Input, maxResultBytes/16, uri+"/input")}
	trigger, _ := marshalJSON(details.Trigger)
	view.Trigger = truncateValue(r.caller, trigger, maxResultBytes/16, uri+"/trigger")
	steps, logs := &pageBuilder{remainingBytes: maxResultBytes / 2}, &pageBuilder{remainingBytes: maxResultBytes / 6}
	err = errors.Join(addSteps(tx, r, steps), addLogs(tx, r, logs))
	view.Steps, view.MoreSteps = steps.buildPage(uri + "/steps")
	view.Logs, view.MoreLogs = logs.buildPage(uri + "/logs")
	return view, err
}

// truncateRun truncates the fields of a run that can be large.
func truncateRun(caller account.Identity, run query.RunReport, size int, uri string) query.RunReport {
	run.Output, run.Error = truncateValue(caller, run.Output, size, uri+"/output"), truncateFailure(run.Error, size/2, uri)
	return run
}

func truncateFailure(failure *sandbox.Failure, size int, uri string) *sandbox.Failure {
	if failure == nil || len(failure.Details) <= size {
		return failure
	}
	truncated := *failure
	rest := textChunk{Truncated: true, Size: len(failure.Details)}
	if uri != "" {
		rest.Rest = uri + "/error"
	}
	truncated.Details, _ = marshalJSON(rest)
	return &truncated
}

func readRunPart(s *Server, tx *kv.Tx, r *readRequest) (any, error) {
	run, err := s.Engine.GetRun(tx, r.access, r.path["run"])
	if err != nil {
		return nil, err
	}
	return r.readPart(map[string]any{"input": run.Input, "output": run.Output, "trigger": run.Trigger, "error": run.Error})
}

func (r *readRequest) readPart(parts map[string]any) (any, error) {
	value, found := parts[r.path["part"]]
	if !found {
		return nil, apierror.NewNotFound()
	}
	encoded, isJSON := value.(json.RawMessage)
	if !isJSON || encoded == nil {
		encoded, _ = marshalJSON(value) // it was read from JSON
	}
	return r.paginateText(jsonType, encoded)
}

func readStep(_ *Server, tx *kv.Tx, r *readRequest) (any, error) {
	n, _ := strconv.Atoi(r.path["step"]) // there is no step zero
	step, err := query.GetStep(tx, r.access, r.path["run"], n)
	if err != nil {
		return nil, err
	}
	if r.path["part"] != "" {
		return r.readPart(map[string]any{"input": step.Input, "output": step.Output, "error": step.Error})
	}
	return r.truncateStep(step, maxResultBytes/3), nil
}

func (r *readRequest) truncateStep(step query.StepReport, size int) query.StepReport {
	uri := fmt.Sprint(buildRunURI(r.access, r.path["run"]), "/steps/", step.N)
	step.Input, step.Output = truncateValue(r.caller, step.Input, size, uri+"/input"), truncateValue(r.caller, step.Output, size, uri+"/output")
	step.Error = truncateFailure(step.Error, size, uri)
	return step
}

// pageBuilder collects numbered entries, starting after a cursor, until their JSON exceeds remainingBytes.
type pageBuilder struct {
	after, remainingBytes int
	entries               []any
	isFull                bool
}

func (f *pageBuilder) addEntry(entry any) bool {
	encoded, _ := marshalJSON(entry) // steps and logs are JSON already
	if f.isFull = len(encoded) > f.remainingBytes && len(f.entries) > 0; !f.isFull {
		f.entries, f.remainingBytes = append(f.entries, encoded), f.remainingBytes-len(encoded)
	}
	return !f.isFull
}

func (f *pageBuilder) buildPage(uri string) (entries []any, more string) {
	if f.isFull {
		more = fmt.Sprint(uri, "?cursor=", f.after+len(f.entries))
	}
	return append([]any{}, f.entries...), more
}

func addSteps(tx *kv.Tx, r *readRequest, f *pageBuilder) error {
	return query.ScanSteps(tx, r.access, r.path["run"], f.after+1, func(step query.StepReport) bool {
		step.Error = r.summarizeFailure(step.Error)
		return f.addEntry(r.truncateStep(step, 600))
	})
}

func addLogs(tx *kv.Tx, r *readRequest, f *pageBuilder) error {
	return query.ScanLogs(tx, r.access, r.path["run"], f.after+1, func(line sandbox.Log) bool { return f.addEntry(line) })
}

func newPageReader(name string, add func(*kv.Tx, *readRequest, *pageBuilder) error) func(*Server, *kv.Tx, *readRequest) (any, error) {
	return func(_ *Server, tx *kv.Tx, r *readRequest) (any, error) {
		after, err := r.getInt("cursor")
		f := &pageBuilder{after: after, remainingBytes: maxResultBytes}
		if err == nil {
			err = add(tx, r, f)
		}
		entries, more := f.buildPage(r.uri)
		page := map[string]any{name: entries}
		if more != "" {
			page["next"], page["next_cursor"] = more, strconv.Itoa(after+len(entries))
		}
		return page, err
	}
}
