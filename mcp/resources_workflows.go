package mcp

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/workflow"
)

var workflowList = resource{
	path: workspacePattern + "/workflows", query: "cursor", name: "workflows", description: "The workflows, by name", requiredScope: account.WorkflowsRead,
	read: func(s *Server, r *readRequest) (any, error) {
		type entry struct {
			Name        string         `json:"name"`
			ID          uuid.UUID      `json:"workflow_id"`
			Description string         `json:"description,omitempty"`
			State       workflow.State `json:"state"`
			OK          bool           `json:"ok"`
		}
		workflows, err := kv.Read(s.DB, func(tx *kv.Tx) ([]workflow.Workflow, error) {
			return workflow.List(tx, r.access, r.query.Get("cursor"), pageSize)
		})
		entries := []entry{}
		for _, w := range workflows {
			entries = append(entries, entry{w.Name, w.ID, fmt.Sprintf("%.120s", w.Config.Description), w.State, w.IsLatestLive()})
		}
		return buildListPage(r, "workflows", entries, pageSize, func(e entry) string { return e.Name }), err
	},
}

var workflowResources = []resource{
	workflowList,
	{
		path: workspacePattern + "/workflows/{workflow}", name: "workflow", requiredScope: account.WorkflowsRead,
		description: "A workflow's config, hash, files and last envelope",
		read:        func(s *Server, r *readRequest) (any, error) { return s.Workflows.Get(r.access, r.path["workflow"]) },
	},
	{
		path: workspacePattern + "/workflows/{workflow}/files/{+path}", takesOffset: true, name: "workflow-file", requiredScope: account.WorkflowsRead,
		description: "One file of a workflow's latest source, such as index.ts", mimeType: typeScriptType,
		read: func(s *Server, r *readRequest) (any, error) {
			files, err := kv.Read(s.DB, func(tx *kv.Tx) (map[string]string, error) {
				w, err := workflow.Find(tx, r.access, r.path["workflow"])
				if err != nil {
					return nil, err
				}
				return workflow.GetSource(tx, r.access, w, w.Latest)
			})
			if source, found := files[r.path["path"]]; found {
				return r.paginateText(typeScriptType, []byte(source))
			}
			return nil, cmp.Or(err, error(apierror.NewNotFound()))
		},
	},
}
