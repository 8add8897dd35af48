package replay

import (
	"log/slog"

	"croft/runtime/engine"
)

// SealStoredRequests seals the webhook credentials that data format 1 left in runs and pinned
// tests. It then compacts the database, whose free pages would otherwise keep them.
func SealStoredRequests(e *engine.Engine) error {
	changed, err := e.SealStoredRequests(recordings)
	if changed && err == nil {
		if err := e.DB.Compact(); err != nil {
			slog.Warn("webhook headers have been sealed, but free pages hold the old values until `croft admin compact` succeeds", "error", err)
		}
	}
	return err
}
