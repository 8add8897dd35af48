package app

import (
	"context"
	"errors"
	"time"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/query"
	"croft/runtime/store"
	"croft/runtime/trigger"
)

const (
	// failedRunFileRetention is how long a failed or cancelled run keeps the content of the files that it used.
	failedRunFileRetention = 30 * 24 * time.Hour
	runsPerPage            = 500
)

// FindFileReferences returns a function that marks the file content referenced from packages that assets cannot import:
// runs that can continue, poll cursors, streams and the outbox.
func (a *App) FindFileReferences(tx *kv.Tx, access account.Access) (func(context.Context, *file.Marker) error, error) {
	var ids []string
	for _, status := range store.RunStatuses {
		for filter, more := (query.RunFilter{Status: status}), status != store.Completed; more; {
			runs, err := a.Engine.ListRuns(tx, access, filter, runsPerPage)
			if err != nil {
				return nil, err
			}
			for _, run := range runs {
				if filter.Before = run.ID.String(); run.EndedAt == 0 || a.Clock.Since(run.EndedAt.Time()) < failedRunFileRetention {
					ids = append(ids, filter.Before)
				}
			}
			more = len(runs) == runsPerPage
		}
	}
	cursors := trigger.ListCursors(tx, access)
	return func(ctx context.Context, marker *file.Marker) error {
		for _, cursor := range cursors {
			marker.MarkReferenced(cursor)
		}
		for _, id := range ids {
			err := errors.Join(ctx.Err(), a.DB.View(func(tx *kv.Tx) error { return a.markRunReferences(tx, access, id, marker) }))
			if err != nil && apierror.GetCode(err) != apierror.NotFound { // it may have expired since
				return err
			}
		}
		// After the runs, since one that has ended meanwhile may have appended its handle.
		if marker.HasCandidates() {
			if err := a.Records.WriteHashes(ctx, access, marker); err != nil {
				return err
			}
		}
		// A backup that began before this sweep may need what it will remove.
		return a.runBetweenBackups(func() error { return a.markOutboxReferences(access, marker) })
	}, nil
}

// markRunReferences marks the handles in a run's input and output, and in those of its steps.
func (a *App) markRunReferences(tx *kv.Tx, access account.Access, id string, marker *file.Marker) error {
	run, err := a.Engine.GetRun(tx, access, id)
	if err != nil {
		return err
	}
	marker.MarkReferenced(run.Input, run.Output)
	return query.ScanSteps(tx, access, id, 0, func(step query.StepReport) bool {
		marker.MarkReferenced(step.Input, step.Output)
		return true
	})
}

func (a *App) markOutboxReferences(access account.Access, marker *file.Marker) error {
	for before := ""; ; {
		mails, err := a.Connectors.ListOutbox(access, before, 0)
		if err != nil || len(mails) == 0 {
			return err
		}
		for _, mail := range mails {
			before = mail.ID.String()
			for _, attachment := range mail.Attachments {
				marker.MarkReferenced([]byte(attachment.Hash))
			}
		}
	}
}
