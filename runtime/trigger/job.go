package trigger

import (
	"time"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/workflow"
)

// A Job is something other than a workflow that starts on a schedule, such as a chat.
type Job interface {
	Name() string
	// Tick is called in the commit that moves the schedule on. Ticks that were missed come as one.
	Tick(tx *kv.Tx, workspace, id uuid.UUID)
}

func newJobState(workspace, id uuid.UUID) state { return state{Workspace: workspace, ID: id} }

// ArmJob sets the schedule of one of a job's ids.
func (s *Service) ArmJob(tx *kv.Tx, job Job, workspace, id uuid.UUID, cron, timezone string) (err error) {
	t := newJobState(workspace, id)
	t.Job, t.Trigger = job.Name(), workflow.Trigger{Type: workflow.TriggerSchedule, Schedule: cron, Timezone: timezone}
	if t.Due, err = getFirstDueTime(t.Trigger, s.now()); err == nil {
		s.saveState(tx, t)
	}
	return err
}

// ForgetJob takes the schedule away.
func ForgetJob(tx *kv.Tx, workspace, id uuid.UUID) {
	if t, armed := states.Get(tx, newJobState(workspace, id).key()); armed {
		deleteState(tx, t)
	}
}

// GetJobDueTime is when the next tick comes, or zero if there is no schedule.
func GetJobDueTime(tx *kv.Tx, workspace, id uuid.UUID) instant.Instant {
	t, _ := states.Get(tx, newJobState(workspace, id).key())
	return t.Due
}

func (s *Service) fireJobTick(due state) error {
	return s.db.Update(func(tx *kv.Tx) (err error) {
		t, _ := states.Get(tx, due.key())
		if t.Due != due.Due {
			return nil
		}
		if t.Due, err = getFirstDueTime(t.Trigger, max(s.now(), t.Due.Add(time.Second))); err == nil {
			s.saveState(tx, t)
			s.jobs[t.Job].Tick(tx, t.Workspace, t.ID)
		}
		return err
	})
}
