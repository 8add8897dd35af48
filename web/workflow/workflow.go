package workflow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"github.com/aymanbagabas/go-udiff"
	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/replay"
	"croft/runtime/workflow"
	"croft/web/request"
	"croft/web/run"
	"croft/web/ui"
)

// newTabHandler returns the handler for one tab of a workflow's page. load reads the tab's data and returns its content.
func (h *Handlers) newTabHandler(tab string, load func(*kv.Tx, *request.Context, workflow.Details) (templ.Component, error)) request.Handler {
	return func(rc *request.Context) error {
		w, err := h.Workflows.Get(rc.Access, rc.Request.PathValue("name"))
		if err != nil {
			return err
		}
		content, err := kv.Read(h.DB, func(tx *kv.Tx) (templ.Component, error) { return load(tx, rc, w) })
		if err != nil {
			return err
		}
		return ui.RenderPage(rc, w.Name, workflowPage(rc, w, tab, content))
	}
}

func (h *Handlers) loadOverviewTab(tx *kv.Tx, rc *request.Context, w workflow.Details) (templ.Component, error) {
	recentRuns, err := run.ListRecent(tx, rc, h.Engine, w.Name)
	return overviewTab(rc, w, workflow.GetGraph(tx, w.Workspace, w.Program), recentRuns), err
}

func loadSourceTab(tx *kv.Tx, rc *request.Context, w workflow.Details) (templ.Component, error) {
	version := cmp.Or(rc.GetInt("version"), w.Latest)
	files, err := workflow.GetSource(tx, rc.Access, w.Workflow, version)
	if err != nil {
		return nil, err
	}
	path := cmp.Or(rc.GetValue("file"), "index.ts")
	text, found := files[path]
	if !found && rc.GetValue("file") != "" {
		return nil, apierror.NewNotFound()
	}
	lines, err := ui.TokenizeLines(text)
	return sourceTab(rc, w, version, slices.Sorted(maps.Keys(files)), path, ui.Excerpt{Lines: lines, FirstLine: 1}), err
}

func loadVersionsTab(tx *kv.Tx, rc *request.Context, w workflow.Details) (templ.Component, error) {
	from := min(rc.GetInt("from"), w.Latest)
	versions, err := workflow.ListVersions(tx, rc.Access, w.Workflow, w.Latest-from, ui.VersionsPerPage)
	return versionsTab(rc, w, versions, from), err
}

type fileDiff struct{ path, diff string }

func loadVersionTab(tx *kv.Tx, rc *request.Context, w workflow.Details) (templ.Component, error) {
	n := rc.GetInt("n")
	after, err := workflow.GetSource(tx, rc.Access, w.Workflow, n)
	if err != nil {
		return nil, err
	}
	before := map[string]string{}
	if n > 1 {
		if before, err = workflow.GetSource(tx, rc.Access, w.Workflow, n-1); err != nil {
			return nil, err
		}
	}
	allFiles := maps.Clone(before)
	maps.Copy(allFiles, after)
	var diffs []fileDiff
	for _, path := range slices.Sorted(maps.Keys(allFiles)) {
		if diff := udiff.Unified(path, path, before[path], after[path]); diff != "" {
			diffs = append(diffs, fileDiff{path, diff})
		}
	}
	versions, err := workflow.ListVersions(tx, rc.Access, w.Workflow, n, 1)
	if err != nil {
		return nil, err
	}
	return versionTab(rc, w, versions[0], diffs), nil
}

func loadTestsTab(tx *kv.Tx, rc *request.Context, w workflow.Details) (templ.Component, error) {
	tests, err := replay.List(tx, rc.Access, w.Workflow)
	return testsTab(rc, w, tests), err
}

// parseOverlappingRunID returns the ID of the open run that a skipped tick's reason names, or uuid.Nil.
func parseOverlappingRunID(reason string) uuid.UUID {
	return request.ParseID(strings.TrimSuffix(strings.TrimPrefix(reason, "run "), " had not ended"))
}
