package store

import (
	"time"

	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/workflow"
)

// RestoreHold keeps a restored server from doing work that the old server may have done after the backup. While it is active
// no notice is sent, no trigger fires, and the runs that were open, or that webhooks start, stay on disk.
// Runs that a person starts meanwhile go on as usual.
type RestoreHold struct {
	// BackupAt is when the backup was taken, and RestoredAt is zero if the server has never been restored.
	BackupAt   instant.Instant `cbor:"BackupAt"`
	RestoredAt instant.Instant `cbor:"RestoredAt"`
	// NewestRunAt is when the backup's last run was created, by a clock that may have been ahead of this one.
	NewestRunAt instant.Instant `cbor:"Newest"`
	// Released means that the hold is over. The row stays, since later work may still repeat the old server's.
	Released bool `cbor:"Released,omitempty"`
}

// RestoreMark is set on a run whose work the old server may have done after the backup.
type RestoreMark struct {
	BackupAt   instant.Instant `cbor:"1,keyasint"`
	RestoredAt instant.Instant `cbor:"2,keyasint"`
	// KeysMatch means that the run has seen nothing since the backup that could differ on
	// that server, so a write has the arguments, and thus the idempotency key, that it had there.
	KeysMatch bool `cbor:"3,keyasint,omitempty"`
}

var (
	holds   = kv.NewTable[RestoreHold]("restore_hold")
	holdKey = kv.Text("hold")
	// ClosedRestores holds the RestoredAt of the restore that a workspace has answered with stop_asking.
	ClosedRestores = kv.NewWorkspaceTable[instant.Instant]("restores_closed")
)

// Begin stores the hold in a database that has been restored, and that no engine has opened yet.
func (h RestoreHold) Begin(tx *kv.Tx) {
	for _, workspace := range ListWorkspaces(tx) {
		for _, run := range Runs.ScanBack(tx, kv.ID(workspace), nil) {
			h.NewestRunAt = max(h.NewestRunAt, run.CreatedAt)
			break
		}
	}
	holds.Put(tx, holdKey, h)
}

// GetRestoreHold returns the server's latest hold, or the zero one.
func GetRestoreHold(tx *kv.Tx) RestoreHold {
	hold, _ := holds.Get(tx, holdKey)
	return hold
}

// ReadRestoreHold is GetRestoreHold for a caller with no transaction.
func ReadRestoreHold(db *kv.DB) (RestoreHold, error) {
	return kv.Read(db, func(tx *kv.Tx) (RestoreHold, error) { return GetRestoreHold(tx), nil })
}

// ReleaseRestoreHold ends the hold, and reports whether one was active. It is for the operator alone.
func ReleaseRestoreHold(db *kv.DB) (released bool, err error) {
	return kv.Write(db, func(tx *kv.Tx) (bool, error) {
		hold := GetRestoreHold(tx)
		if !hold.IsActive() {
			return false, nil
		}
		hold.markOpenRuns(tx)
		hold.stopDriverRuns(tx)
		hold.Released = true
		holds.Put(tx, holdKey, hold)
		return true, nil
	})
}

// IsActive reports whether the server is on hold.
func (h RestoreHold) IsActive() bool { return h.RestoredAt != 0 && !h.Released }

// redeliveryWindow is how long Stripe retries a webhook, and how long GitHub lets one be redelivered.
const redeliveryWindow = 3 * 24 * time.Hour

// MayRedeliver reports whether a webhook that arrives now may be one that the old server had received.
func (h RestoreHold) MayRedeliver(now instant.Instant) bool {
	return h.RestoredAt != 0 && now <= h.RestoredAt.Add(redeliveryWindow)
}

// LimitWait brings a background loop's next due time forward while the hold is active, so that the loop notices the release.
func (h RestoreHold) LimitWait(now, next instant.Instant) instant.Instant {
	if !h.IsActive() {
		return next
	}
	return instant.Earliest(next, now.Add(time.Second))
}

// IsFromBackup reports whether the run was in the backup that the server was restored from.
func (h RestoreHold) IsFromBackup(run Run) bool {
	return h.RestoredAt != 0 && run.CreatedAt <= max(h.RestoredAt, h.NewestRunAt)
}

// AppliesTo reports whether the run is on hold.
func (h RestoreHold) AppliesTo(run Run) bool {
	return h.IsActive() && !run.HasEnded() && (h.IsFromBackup(run) || run.Trigger == workflow.TriggerWebhook)
}

// BlocksRun reports whether a run must stay on disk. One that is to end without running its code need not.
func (h RestoreHold) BlocksRun(tx *kv.Tx, ref Ref) bool {
	if !h.IsActive() {
		return false
	}
	for _, signal := range Signals.Scan(tx, ref.Key()) {
		if signal.Silent {
			return false
		}
	}
	run, _ := Runs.Get(tx, ref.Key())
	return h.AppliesTo(run)
}

// NewMark returns the mark for a new run whose work the old server may have done.
func (h RestoreHold) NewMark() *RestoreMark {
	return &RestoreMark{BackupAt: h.BackupAt, RestoredAt: h.RestoredAt}
}

// CopyForNewRun returns the mark of a run that a marked run starts, or nil for a nil mark. Its id is new, and so are its keys.
func (m *RestoreMark) CopyForNewRun() *RestoreMark {
	if m == nil {
		return nil
	}
	return &RestoreMark{BackupAt: m.BackupAt, RestoredAt: m.RestoredAt}
}

// markOpenRuns marks the runs that were open in the backup, except those that the old server never woke.
func (h RestoreHold) markOpenRuns(tx *kv.Tx) {
	for _, workspace := range ListWorkspaces(tx) {
		for _, status := range []Status{Queued, Running, Sleeping, Waiting, InDoubt} {
			for _, id := range RunsByStatus.ListRows(tx, GetStatusPrefix(workspace, status)) {
				run, _ := Runs.Get(tx, kv.ID(workspace).ID(id))
				if !h.IsFromBackup(run) || run.Status == Sleeping && run.SleepsUntil > h.RestoredAt {
					continue
				}
				mark := h.NewMark()
				if mark.KeysMatch = true; run.Restore != nil {
					mark.BackupAt, mark.KeysMatch = run.Restore.BackupAt, run.Restore.KeysMatch
				}
				run.Restore = mark
				SaveRun(tx, run)
			}
		}
	}
}

// stopDriverRuns stops the chat turns that were under way in the backup.
func (h RestoreHold) stopDriverRuns(tx *kv.Tx) {
	for _, wakeup := range Wakeups.ListRows(tx, nil) {
		if run, _ := Runs.Get(tx, wakeup.Run.Key()); !run.IsWorkflowRun() && h.IsFromBackup(run) {
			AddSignal(tx, run.Ref, NewStopSignal("the server was restored from a backup"))
		}
	}
}
