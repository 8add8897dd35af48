package trigger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

const (
	pollTimeout = 15 * time.Minute
	// maxFirstPollDelay is how late a first poll may start and still tell what existed when it was armed.
	maxFirstPollDelay = time.Minute
)

// page is what the SDK makes of a fetch's result.
type page struct {
	Items  []item
	Cursor json.RawMessage
	// wasDelayed means that the fetch succeeded later than it was due to.
	wasDelayed bool
}

type item struct {
	Key   string
	Value json.RawMessage `json:"item"`
}

// newItem is an item that a poll has not seen. If it has no prepared run, it is held or only marked as seen.
type newItem struct {
	item
	prepared *engine.PreparedRun
	isHeld   bool
}

// runPoll commits the new keys, their runs and the cursor together.
func (s *Service) runPoll(f dueTrigger) error {
	began := s.now()
	var items []newItem
	fetched, failure, err := s.fetchPage(f)
	if err == nil && failure == nil {
		items, failure, err = s.classifyItems(f, fetched)
	}
	if err != nil {
		return err
	}
	// A first poll whose stream does not exist yet counts as empty: whatever is appended later is new.
	isAwaitingStream := !f.state.HasBaseline && failure != nil && gjson.GetBytes(failure.Details, "missing_stream").Exists()
	report := func(*kv.Tx) {}
	if problem := getPollProblem(failure, items); problem != nil && !isAwaitingStream {
		report = s.engine.PrepareTriggerReport(s.ctx, f.access, f.workflow, problem)
	}
	return s.commitState(f, func(tx *kv.Tx, t *state) {
		for _, item := range items {
			if t.hasSeen(tx, item.Key) { // twice on one page
				continue
			}
			if t.markSeen(tx, item.Key); item.prepared != nil {
				item.prepared.Enqueue(tx)
			} else if item.isHeld {
				heldItems.Add(tx, t.key().ID(kv.NewID()), heldItem{Key: item.Key, Value: item.Value, MayRepeat: t.CatchingUp})
			}
		}
		// After a failure the cursor stays, so that no item is passed over.
		if t.HasBaseline = t.HasBaseline || failure == nil; failure == nil && fetched.Cursor != nil {
			t.Cursor = fetched.Cursor
		}
		if isAwaitingStream {
			t.EmptyVersion = f.workflow.Live
		}
		report(tx)
		t.CatchingUp = t.CatchingUp && (failure != nil || len(items) > 0 || store.GetRestoreHold(tx).MayRedeliver(s.now()))
		t.Error, t.LastPoll = failure, s.now()
		t.Due = max(began.Add(time.Duration(t.Trigger.Every)), s.now())
	})
}

// getPollProblem returns what on_failure is told about a poll, or nil.
func getPollProblem(failure *sandbox.Failure, items []newItem) *sandbox.Failure {
	heldCount := 0
	for _, item := range items {
		if item.isHeld {
			heldCount++
		}
	}
	if failure != nil || heldCount == 0 {
		return failure
	}
	return &sandbox.Failure{
		Code: CodeItemsHeld, Message: fmt.Sprintf("the poll cannot tell whether %d of its items are new, so they wait for you to run or skip them", heldCount),
		Hint: `Decide on the workflow's page, or call workflow_run with held_items "run" or "skip".`,
	}
}

func (s *Service) fetchPage(f dueTrigger) (fetched page, failure *sandbox.Failure, err error) {
	tooSlow := apierror.Limit("the poll's fetch took longer than the limit of %v", pollTimeout)
	ctx, cancel := context.WithTimeoutCause(s.ctx, pollTimeout, tooSlow)
	defer cancel()
	isLate := s.now() > f.state.Due.Add(maxFirstPollDelay)
	result, err := s.engine.Poll(ctx, f.access, f.workflow, f.state.Index, f.state.Cursor)
	switch {
	case apierror.GetCode(err) != "":
		return fetched, sandbox.Fail(err), nil
	case err != nil || result.Failure != nil:
		return fetched, result.Failure, err
	}
	fetched.wasDelayed = isLate || result.Retried
	err = json.Unmarshal(result.Value.JSON, &fetched)
	return fetched, nil, err
}

// classifyItems returns the items that have not been seen. One that cannot run fails the poll, and stays unseen.
func (s *Service) classifyItems(f dueTrigger, fetched page) (items []newItem, failure *sandbox.Failure, err error) {
	t := f.state
	isBaseline := !t.HasBaseline && !t.Trigger.RunInitial && t.EmptyVersion != f.workflow.Live
	var unseen []newItem
	var restore *store.RestoreMark
	err = s.db.View(func(tx *kv.Tx) error {
		for _, item := range fetched.Items {
			if !t.hasSeen(tx, item.Key) {
				// While the first poll failed or was delayed, items may have arrived among those that existed already.
				unseen = append(unseen, newItem{item: item, isHeld: isBaseline && (t.Error != nil || fetched.wasDelayed) || t.hasSeenRounded(tx, item.Key)})
			}
		}
		if t.CatchingUp {
			restore = store.GetRestoreHold(tx).NewMark()
		}
		return nil
	})
	if err != nil || isBaseline {
		return unseen, nil, err
	}
	for _, item := range unseen {
		if !item.isHeld {
			item.prepared, err = s.prepareItemRun(s.ctx, f.access, f.workflow, item.item, restore)
		}
		switch {
		case item.isHeld || err == nil:
			items = append(items, item)
		case apierror.GetCode(err) == "":
			return nil, nil, err
		case failure == nil:
			failure = sandbox.Fail(err)
		}
	}
	return items, failure, nil
}

func (s *Service) prepareItemRun(ctx context.Context, access account.Access, w workflow.Workflow, item item, restore *store.RestoreMark) (*engine.PreparedRun, error) {
	prepared, err := s.engine.Prepare(ctx, access, engine.Launch{
		Workflow: w, Trigger: store.Trigger{Type: workflow.TriggerPoll}, Input: item.Value, Restore: restore,
	})
	if coded, isCoded := errors.AsType[*apierror.Error](err); isCoded {
		named := *coded
		named.Message = fmt.Sprintf("item %.200q cannot run: %s", item.Key, coded.Message)
		return nil, &named
	}
	return prepared, err
}
