package trigger

import (
	"github.com/jonboulle/clockwork"

	"croft/internal/alarm"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/workflow"
)

// SkipPastTicks is for a database that has just been restored. The server that it came from may have
// fired any tick that is due by now, and a person can make up for a skipped one but not for a repeat.
// It also marks each poll as catching up, and the held items as possible repeats.
func SkipPastTicks(tx *kv.Tx, clock clockwork.Clock) error {
	s := &Service{clock: clock, alarm: alarm.New(clock)}
	now := s.now()
	held := map[string]heldItem{}
	for key, item := range heldItems.Scan(tx, nil) {
		held[string(key)] = item
	}
	for key, item := range held {
		item.MayRepeat = true
		heldItems.Put(tx, kv.Key(key), item)
	}
	for _, t := range states.ListRows(tx, nil) {
		if t.CatchingUp = t.Trigger.Type == workflow.TriggerPoll; t.CatchingUp {
			s.saveState(tx, t)
			continue
		}
		if t.Due == 0 || t.Due > now {
			continue
		}
		t.recordSkippedTick(t.Due, "Croft was restored from a backup; ticks from here until the restore may have run already")
		var err error
		if t.Due, err = getFirstDueTime(t.Trigger, now); err != nil {
			return err
		}
		s.saveState(tx, t)
		access, _ := account.ForWorkflow(tx, t.Workspace) // of a deleted workspace, it finds no workflow
		if w, err := workflow.FindByID(tx, access, t.Workflow); err == nil && hasFiredLast(tx, w) {
			workflow.MarkDone(tx, w)
		}
	}
	return nil
}
