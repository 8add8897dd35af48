package replay

import (
	"context"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// List returns a workflow's tests by name, each with its result on the live version.
func List(tx *kv.Tx, access account.Access, w workflow.Workflow) ([]Test, error) {
	if err := access.Require(account.WorkflowsRead); err != nil {
		return nil, err
	}
	return tests.ListRows(tx, kv.ID(access.Workspace()).ID(w.ID)), nil
}

// Results implements workflow.Tests.
func (s *Service) Results(tx *kv.Tx, w workflow.Workflow) (results []workflow.TestResult) {
	for _, test := range tests.Scan(tx, workflowKey(w)) {
		results = append(results, test.TestResult)
	}
	return results
}

// Forget implements workflow.Tests.
func (s *Service) Forget(tx *kv.Tx, w workflow.Workflow) { deleteTests(tx, workflowKey(w)) }

func deleteTests(tx *kv.Tx, prefix kv.Key) {
	tests.DeletePrefix(tx, prefix)
	recordings.DeletePrefix(tx, prefix)
}

func (s *Service) findTest(access account.Access, nameOrID, name string) (w workflow.Workflow, test Test, err error) {
	if err := access.Require(account.WorkflowsWrite); err != nil {
		return w, test, err
	}
	err = s.DB.View(func(tx *kv.Tx) (err error) {
		w, err = workflow.Find(tx, access, nameOrID)
		if test, _ = tests.Get(tx, workflowKey(w).Text(name)); err != nil || test.Name == "" {
			return apierror.NewNotFound()
		}
		return nil
	})
	return w, test, err
}

// Delete removes a test with its history.
func (s *Service) Delete(access account.Access, nameOrID, name string) error {
	w, test, err := s.findTest(access, nameOrID, name)
	if err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error { deleteTests(tx, test.key(w)); return nil })
}

// Accept makes what the live version does the test's expectation. Reads that it has no record of really happen.
func (s *Service) Accept(ctx context.Context, access account.Access, nameOrID, name string) (Test, error) {
	w, test, err := s.findTest(access, nameOrID, name)
	if err != nil {
		return test, err
	}
	recorded, err := s.loadRecording(w, test)
	if err != nil {
		return test, err
	}
	program, err := s.loadLiveProgram(w)
	if err != nil {
		return test, err
	}
	outcome, err := s.executeWithTimeout(ctx, access, &recorded, dryRunOptions{program: program, liveReads: true, explore: true})
	if err != nil {
		return test, err
	}
	if outcome.Status == store.Waiting {
		return test, apierror.Invalid("the workflow now waits for hook %q, which this test has no answer for", outcome.unansweredHook).
			WithHint("Run the workflow, and pin that run under the same name.")
	}
	return s.pinRecording(ctx, access, w, name, outcome.Recording)
}
