package store

import (
	"iter"
	"math"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/kv"
)

// WakeTime says when a run next needs the engine: WakeOnSignal, WakeNow, or the result of WakeAt.
// Its integer is only its stored form, which sorts runnable runs before every timer.
type WakeTime int64

const (
	// WakeOnSignal is for a run that has ended, or that only another transaction can make runnable.
	WakeOnSignal WakeTime = iota
	// WakeNow is for a run that has work to do, or that is in memory.
	WakeNow
)

// WakeAt is for a run whose next timer is due at that time. With no timer, which is the zero time, it is WakeOnSignal.
func WakeAt(at instant.Instant) WakeTime { return WakeTime(at) }

// IsDue reports whether the run has work to do at that time.
func (w WakeTime) IsDue(now instant.Instant) bool { return w != WakeOnSignal && w.GetDueTime() <= now }

// GetDueTime returns the time from which the run is due. For WakeNow that is long past, and for WakeOnSignal zero.
func (w WakeTime) GetDueTime() instant.Instant { return instant.Instant(w) }

// Wakeup is a run's entry in Wakeups.
type Wakeup struct {
	_    struct{} `cbor:",toarray"`
	Wake WakeTime
	Run  Ref
}

// Wakeups orders each workspace's runs by WakeTime. It is all that recovery reads.
var Wakeups = kv.NewTable[Wakeup]("run_wakeups")

// Key is the entry's key in Wakeups.
func (w Wakeup) Key() kv.Key {
	return kv.ID(w.Run.Workspace).Time(w.Wake.GetDueTime().Time()).ID(w.Run.ID)
}

func moveWakeup(tx *kv.Tx, run Ref, from, to WakeTime) {
	if from == to {
		return
	}
	if from != WakeOnSignal {
		Wakeups.Delete(tx, Wakeup{Wake: from, Run: run}.Key())
	}
	if entry := (Wakeup{Wake: to, Run: run}); to != WakeOnSignal {
		Wakeups.Put(tx, entry.Key(), entry)
	}
}

// ScanWorkspacesWithWakeups yields each workspace that has an entry in Wakeups, with one seek for each.
func ScanWorkspacesWithWakeups(tx *kv.Tx) iter.Seq[uuid.UUID] {
	return func(yield func(uuid.UUID) bool) {
		for from, more := kv.Key(nil), true; more; {
			more = false
			for _, first := range Wakeups.SkipDamaged().ScanFrom(tx, nil, from) {
				from, more = kv.ID(first.Run.Workspace).Int(math.MaxInt64), yield(first.Run.Workspace)
				break
			}
		}
	}
}
