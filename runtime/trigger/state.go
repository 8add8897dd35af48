package trigger

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/workflow"
)

// state is what is stored about a trigger. It lasts across the edits that keep the trigger.
type state struct {
	Workspace uuid.UUID        `cbor:"Workspace"`
	Workflow  uuid.UUID        `cbor:"Workflow"`
	ID        uuid.UUID        `cbor:"ID"`
	Trigger   workflow.Trigger `cbor:"Trigger"`
	// Job names a Job, for a schedule that has no Workflow.
	Job string `cbor:"Job,omitempty"`
	// Index is the trigger's index in the live config.
	Index int `cbor:"Index"`
	// TriggerStatus.Due is zero while the workflow is paused, and after the last tick.
	workflow.TriggerStatus
	// DueSetAt is when Due was computed.
	DueSetAt instant.Instant `cbor:"SetAt"`
	LastRun  uuid.UUID       `cbor:"LastRun"`
	// HasBaseline means that a poll has succeeded, and Cursor is what it gave.
	HasBaseline bool            `cbor:"Primed"`
	Cursor      json.RawMessage `cbor:"Cursor"`
	// EmptyVersion is the workflow's version when a first poll last found that its stream did not exist.
	EmptyVersion int `cbor:"EmptyVersion,omitempty"`
	// CatchingUp is set from a restore until webhooks are no longer redelivered and a poll
	// finds nothing new, since the old server may have had the items until then.
	CatchingUp bool `cbor:"CatchingUp,omitempty"`
}

// dueIndexEntry is a state's entry in dueIndex, which orders the armed triggers by due time.
type dueIndexEntry struct {
	Due    instant.Instant `cbor:"Due"`
	State  kv.Key          `cbor:"State"`
	IsPoll bool            `cbor:"IsPoll"`
}

var (
	states   = kv.NewWorkspaceTable[state]("triggers")
	dueIndex = kv.NewTable[dueIndexEntry]("trigger_agenda")
)

func workflowKey(w workflow.Workflow) kv.Key { return kv.ID(w.Workspace).ID(w.ID) }
func (t state) key() kv.Key                  { return kv.ID(t.Workspace).ID(t.Workflow).ID(t.ID) }
func (a dueIndexEntry) key() kv.Key          { return append(kv.Time(a.Due.Time()), a.State...) }

func (t state) getDueIndexEntry() dueIndexEntry {
	return dueIndexEntry{Due: t.Due, State: t.key(), IsPoll: t.Trigger.Type == workflow.TriggerPoll}
}

// matchStates pairs each of a config's triggers with its stored state, or with a new one, and returns the states left over.
func matchStates(tx *kv.Tx, w workflow.Workflow) (matched, unmatched []state) {
	matched, unmatched = make([]state, len(w.Config.Triggers)), states.ListRows(tx, workflowKey(w))
	slices.SortFunc(unmatched, func(a, b state) int { return a.Index - b.Index })
	for _, same := range []func(a, b workflow.Trigger) bool{
		func(a, b workflow.Trigger) bool {
			return a.Type == b.Type && a.Schedule == b.Schedule && a.Timezone == b.Timezone && a.At.Equal(b.At) && a.Fetch == b.Fetch
		},
		// Polls whose fetch has been edited are taken in order.
		func(a, b workflow.Trigger) bool { return a.Type == workflow.TriggerPoll && b.Type == a.Type },
	} {
		for i, trigger := range w.Config.Triggers {
			if j := slices.IndexFunc(unmatched, func(t state) bool { return same(t.Trigger, trigger) }); j >= 0 && matched[i].ID == uuid.Nil {
				matched[i] = unmatched[j]
				unmatched = slices.Delete(unmatched, j, j+1)
			}
		}
	}
	return matched, unmatched
}

func (s *Service) saveState(tx *kv.Tx, t state) {
	old, _ := states.Get(tx, t.key())
	if old.Due != t.Due {
		dueIndex.Delete(tx, old.getDueIndexEntry().key())
		if t.DueSetAt = s.now(); t.Due != 0 {
			dueIndex.Put(tx, t.getDueIndexEntry().key(), t.getDueIndexEntry())
			tx.AfterCommit(func() { s.alarm.RunBy(t.Due) })
		}
	}
	states.Put(tx, t.key(), t)
}

// Arm implements workflow.Triggers.
func (s *Service) Arm(tx *kv.Tx, w workflow.Workflow) (bool, error) {
	matched, unmatched := matchStates(tx, w)
	for _, t := range unmatched {
		deleteState(tx, t)
	}
	for i, trigger := range w.Config.Triggers {
		if trigger.Type == workflow.TriggerWebhook {
			continue
		}
		t := matched[i]
		retimed := t.Trigger.Every != trigger.Every || t.Error != nil // a poll that was failing is tried at once
		t.Workspace, t.Workflow, t.ID, t.Trigger, t.Index = w.Workspace, w.ID, cmp.Or(t.ID, kv.NewID()), trigger, i
		if w.State == workflow.Paused {
			t.Due = 0
		} else if t.Due == 0 || retimed {
			var err error
			if t.Due, err = getFirstDueTime(trigger, s.now()); err != nil {
				return false, err
			}
		}
		s.saveState(tx, t)
	}
	return hasFiredLast(tx, w), nil
}

// getFirstDueTime is zero for a time that has passed.
func getFirstDueTime(trigger workflow.Trigger, now instant.Instant) (instant.Instant, error) {
	if trigger.Type == workflow.TriggerPoll {
		return now, nil
	}
	next, err := trigger.NewNextTimeFunc()
	if err != nil {
		return 0, err
	}
	return toDueTime(next(now.Time())), nil
}

func toDueTime(at time.Time) instant.Instant {
	if at.IsZero() {
		return 0
	}
	return instant.Of(at)
}

func hasFiredLast(tx *kv.Tx, w workflow.Workflow) bool {
	return len(w.Config.Triggers) > 0 &&
		!slices.ContainsFunc(w.Config.Triggers, func(t workflow.Trigger) bool { return t.Type != workflow.TriggerAt }) &&
		!slices.ContainsFunc(states.ListRows(tx, workflowKey(w)), func(t state) bool { return t.Due != 0 })
}

// Forget implements workflow.Triggers.
func (s *Service) Forget(tx *kv.Tx, w workflow.Workflow) {
	for _, t := range states.ListRows(tx, workflowKey(w)) {
		deleteState(tx, t)
	}
}

func deleteState(tx *kv.Tx, t state) {
	dueIndex.Delete(tx, t.getDueIndexEntry().key())
	states.Delete(tx, t.key())
	seen.DeletePrefix(tx, t.key())
	heldItems.DeletePrefix(tx, t.key())
}

// Status implements workflow.Triggers.
func (s *Service) Status(tx *kv.Tx, w workflow.Workflow, index int) workflow.TriggerStatus {
	matched, _ := matchStates(tx, w)
	status := matched[index].TriggerStatus
	status.HeldItems = listHeldItems(tx, matched[index])
	return status
}

// rearmAfterClockReset re-arms the triggers that were armed at what is now the future, so
// that a clock that was wrong does not silence them. A tick that comes round
// again starts no second run, since its time is its run's key.
func (s *Service) rearmAfterClockReset(now instant.Instant) error {
	staleKeys, err := kv.Read(s.db, func(tx *kv.Tx) (keys []kv.Key, err error) {
		for _, t := range states.SkipDamaged().Scan(tx, nil) {
			if t.DueSetAt > now && t.Due != 0 {
				keys = append(keys, t.key())
			}
		}
		return keys, nil
	})
	if err != nil || len(staleKeys) == 0 {
		return err
	}
	return s.db.Update(func(tx *kv.Tx) error {
		for _, key := range staleKeys {
			if t, _ := states.Get(tx, key); t.Due != 0 {
				if t.Due, err = getFirstDueTime(t.Trigger, now); err != nil {
					return err
				}
				s.saveState(tx, t)
			}
		}
		return nil
	})
}

func (t *state) recordSkippedTick(at instant.Instant, reason string) {
	const kept = 10
	t.Skipped = append(t.Skipped[max(len(t.Skipped)-kept+1, 0):], workflow.SkippedTick{At: at, Reason: reason})
}
