package workflow

import (
	"context"
	"maps"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// ListVersions returns up to limit of a workflow's versions, newest first, from the given number down.
func ListVersions(tx *kv.Tx, access account.Access, w Workflow, from, limit int) (list []Version, err error) {
	if err := access.Require(account.WorkflowsRead); err != nil {
		return nil, err
	}
	prefix := kv.ID(access.Workspace()).ID(w.ID)
	for _, version := range versions.ScanBack(tx, prefix, prefix.Int(int64(min(max(from, 0), w.Latest)+1))) {
		if list = append(list, version); len(list) == limit {
			break
		}
	}
	return list, nil
}

// Restore writes an earlier version's source as a new version, which preserves the history.
func (s *Service) Restore(ctx context.Context, access account.Access, change Change, number int) (Envelope, error) {
	var id string
	earlier, err := kv.Read(s.DB, func(tx *kv.Tx) (map[string]string, error) {
		w, err := Find(tx, access, change.Workflow)
		if err != nil || number < 1 {
			return nil, apierror.NewNotFound()
		}
		id = w.ID.String()
		return GetSource(tx, access, w, number)
	})
	if err != nil {
		return Envelope{}, err
	}
	change.Workflow = id // a name would recreate a workflow that is deleted concurrently
	return s.revise(ctx, access, change, func(files map[string]string) (string, error) {
		clear(files)
		maps.Copy(files, earlier)
		return "", nil
	})
}
