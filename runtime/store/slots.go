package store

import "croft/kv"

// A run under a concurrency limit holds a slot in its group from when it may start
// until it ends, whether or not it is in memory. The others wait in order of arrival.
var (
	slotHolders = kv.NewWorkspaceTable[bool]("run_slots")
	slotWaiters = kv.NewWorkspaceTable[slotWaiter]("run_slot_queue")
)

type slotWaiter struct {
	Run Ref `cbor:"Run"`
	// Limit is that of the version which the run is pinned to.
	Limit int `cbor:"Limit"`
}

// AcquireSlot gives a new run a slot in its group if one is free, and otherwise queues it.
func AcquireSlot(tx *kv.Tx, run Run, limit int) (acquired bool) {
	if slotWaiters.HasPrefix(tx, run.SlotGroup) || slotHolders.Count(tx, run.SlotGroup) >= limit {
		slotWaiters.Put(tx, run.SlotGroup.ID(run.Ref.ID), slotWaiter{Run: run.Ref, Limit: limit})
		return false
	}
	slotHolders.Put(tx, run.SlotGroup.ID(run.Ref.ID), true)
	return true
}

// ReleaseSlot takes an ended run out of its group, and returns the waiting runs that now have a slot.
func ReleaseSlot(tx *kv.Tx, run Run) (admitted []Ref) {
	group := run.SlotGroup
	slotHolders.Delete(tx, group.ID(run.Ref.ID))
	slotWaiters.Delete(tx, group.ID(run.Ref.ID))
	holderCount := slotHolders.Count(tx, group)
	for _, waiter := range slotWaiters.Scan(tx, group) {
		if holderCount+len(admitted) >= waiter.Limit {
			break
		}
		admitted = append(admitted, waiter.Run)
	}
	for _, next := range admitted {
		slotWaiters.Delete(tx, group.ID(next.ID))
		slotHolders.Put(tx, group.ID(next.ID), true)
	}
	return admitted
}

// FindSlotLimit returns the concurrency limit under which a run waits for a slot, if it does.
func FindSlotLimit(tx *kv.Tx, run Run) (limit int, isWaiting bool) {
	if run.SlotGroup == nil {
		return 0, false
	}
	waiter, isWaiting := slotWaiters.Get(tx, run.SlotGroup.ID(run.Ref.ID))
	return waiter.Limit, isWaiting
}
