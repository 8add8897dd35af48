package engine

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"time"

	"croft/internal/apierror"
	"croft/internal/duration"
	"croft/internal/instant"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

func (x *Execution) startSleep(step *OpenStep) (err error) {
	if step.WakeAt, err = GetSleepEnd(&step.Step, step.StartedAt); err == nil {
		step.Status = store.Sleeping
		x.addTimer(step)
		x.MarkChanged(step)
	}
	return err
}

// GetSleepEnd returns when a sleep step ends if it begins at start.
func GetSleepEnd(step *store.Step, start instant.Instant) (instant.Instant, error) {
	arg := step.SplitArguments()[0]
	if step.Call == sandbox.CallSleepUntil {
		if end, isValid := parseTime(arg); isValid {
			return max(end, start), nil
		}
		return 0, apierror.Invalid("ctx.sleep_until: %.60s is not a time", arg).WithHint("Pass a Date, or ISO 8601 text with a zone.")
	}
	var length *duration.Duration
	if err := json.Unmarshal(arg, &length); err != nil {
		return 0, apierror.Invalid("ctx.sleep: %v", err)
	} else if length == nil {
		return 0, apierror.Invalid(`ctx.sleep: duration must be milliseconds or text such as "7 days", got undefined`)
	}
	return start.Add(time.Duration(*length)), nil
}

// parseTime reads a Date, or what new Date() accepts without guessing a zone.
func parseTime(arg json.RawMessage) (_ instant.Instant, isValid bool) {
	const latest = 253402300799999 // the end of 9999
	var value any
	_ = json.Unmarshal(arg, &value) // the sandbox wrote it
	switch value := value.(type) {
	case float64:
		return instant.Instant(min(max(value, 0), latest)), value <= latest
	case string:
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
			if at, err := time.Parse(layout, value); err == nil {
				return instant.Of(at), true
			}
		}
	}
	return 0, false
}

func (x *Execution) addTimer(step *OpenStep) { x.steps.timers.Add(int64(step.WakeAt), step.N) }

// GetNextTimer returns the earliest time at which the run has something to do, or zero.
func (x *Execution) GetNextTimer() instant.Instant {
	if x.end != nil {
		return 0
	}
	return instant.Earliest(x.getNextStepTimer(), x.getDeadline())
}

// getNextStepTimer drops the timers of steps that have ended as they reach the top of the heap.
func (x *Execution) getNextStepTimer() instant.Instant {
	for timers := &x.steps.timers; timers.Len() > 0; timers.TakeFirst() {
		first := (*timers)[0]
		if step := x.steps.open[first.Step]; step != nil && step.WakeAt == instant.Instant(first.Key) {
			return step.WakeAt
		}
	}
	return 0
}

func (x *Execution) fireTimers() {
	now := x.engine.now()
	if deadline := x.getDeadline(); deadline != 0 && deadline <= now && x.end == nil {
		// Timers that were due before the deadline still fire, however late the run was loaded.
		x.fireTimersUntil(deadline)
		x.handleTimeout()
	}
	x.fireTimersUntil(now)
}

func (x *Execution) fireTimersUntil(limit instant.Instant) {
	for x.end == nil {
		if next := x.getNextStepTimer(); next == 0 || next > limit {
			return
		}
		step := x.steps.open[x.steps.timers.TakeFirst().Step]
		switch step.Status {
		case store.Sleeping:
			if !x.isCancellationPending() {
				x.SettleStep(step, sandbox.Result{})
			}
		case store.Waiting:
			// Later timers wait for this one's commit, so that they keep their order.
			x.expireHook(step)
			return
		default:
			step.WakeAt = 0
			x.steps.due = append(x.steps.due, step)
		}
	}
}

// StepHeap is a min-heap of step numbers, ordered by a key such as a time, and then by number.
type StepHeap []StepHeapEntry

// StepHeapEntry is an element of a StepHeap.
type StepHeapEntry struct {
	Key  int64
	Step int
}

// Add inserts a step.
func (h *StepHeap) Add(key int64, step int) { heap.Push(h, StepHeapEntry{key, step}) }

// TakeFirst removes and returns the entry with the lowest key.
func (h *StepHeap) TakeFirst() StepHeapEntry { return heap.Pop(h).(StepHeapEntry) }

func (h *StepHeap) Len() int      { return len(*h) }
func (h *StepHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *StepHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Step, b.Step)) < 0
}

// Push is for container/heap; use Add.
func (h *StepHeap) Push(entry any) { *h = append(*h, entry.(StepHeapEntry)) }

// Pop is for container/heap; use TakeFirst.
func (h *StepHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
