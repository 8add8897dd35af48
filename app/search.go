package app

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"croft/assets/search"
	"croft/internal/capability"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/workflow"
)

func (a *App) newSearch() *search.Index {
	return search.New(search.Options{
		DB: a.DB, Dir: filepath.Join(a.DataDir, "search"),
		Sources: []search.Source{search.Artifacts(a.Artifacts), workflowSearchSource, search.Documents, search.Streams(a.Records), search.Files(a.Files)},
		// Without redaction, prefix searches could reveal a hook's URL one character at a time.
		Redact: func(text []byte) []byte { return capability.MaskUnless(false, text) },
	})
}

// workflowSearchSource is defined here because search cannot import workflow.
var workflowSearchSource = search.Source{
	Kind: search.Workflow, RequiredScope: account.WorkflowsRead, Table: "workflows", IsLineBased: true,
	List: func(tx *kv.Tx, access account.Access, after string, limit int) ([]search.Item, error) {
		list, err := workflow.List(tx, access, after, limit)
		return search.Items(list, err, func(w workflow.Workflow) search.Item { return search.Item{Key: w.Name, Revision: w.Hash + w.Program} })
	},
	Load: func(tx *kv.Tx, access account.Access, name string) (search.Content, error) {
		w, err := workflow.Find(tx, access, name)
		if err != nil {
			return search.Content{}, err
		}
		files, err := workflow.GetSource(tx, access, w, w.Latest)
		parts := []string{w.Config.Description}
		for _, path := range slices.Sorted(maps.Keys(files)) {
			parts = append(parts, files[path])
		}
		return search.Content{Revision: w.Hash + w.Program, Title: w.Name, Text: strings.Join(parts, "\n")}, err
	},
}
