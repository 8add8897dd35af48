package workflow

import (
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// SetPaused pauses or resumes a workflow. Open runs continue, and ticks missed during the pause are not run.
func (s *Service) SetPaused(access account.Access, nameOrID string, paused bool) error {
	return s.updateWorkflow(access, nameOrID, func(tx *kv.Tx, w Workflow) error {
		if w.State = Active; paused {
			w.State = Paused
		}
		_, err := s.saveAndArm(tx, w)
		return err
	})
}

// MarkDone records that a workflow's last trigger has fired.
func MarkDone(tx *kv.Tx, w Workflow) {
	w.State = Done
	workflows.Put(tx, w.key(), w)
}

// Delete removes a workflow that is not active, with its source. Its runs stay, and open ones finish.
func (s *Service) Delete(access account.Access, nameOrID string) error {
	return s.updateWorkflow(access, nameOrID, func(tx *kv.Tx, w Workflow) error {
		if w.State == Active {
			return apierror.New("workflow_active", "workflow %q is active", w.Name).
				WithHint("Only a paused or done workflow can be deleted. A person can pause it at %s.", w.URL(s.BaseURL, access))
		}
		workflows.Delete(tx, w.key())
		idsByName.Delete(tx, nameKey(w.Workspace, w.Name))
		versions.DeletePrefix(tx, w.key())
		sources.DeletePrefix(tx, w.key())
		s.Triggers.Forget(tx, w)
		s.Tests.Forget(tx, w)
		access.Record(tx, s.Clock.Now(), "Deleted the workflow "+w.Name)
		return nil
	})
}

func (s *Service) updateWorkflow(access account.Access, nameOrID string, fn func(*kv.Tx, Workflow) error) error {
	if err := access.Require(account.WorkflowsWrite); err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error {
		w, err := Find(tx, access, nameOrID)
		if err != nil {
			return err
		}
		return fn(tx, w)
	})
}
