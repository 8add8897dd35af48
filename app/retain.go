package app

import (
	"errors"
	"time"
)

// minIdempotencyKeyRetention prevents a short Retain from turning a client's late retry into a duplicate append.
const minIdempotencyKeyRetention = 24 * time.Hour

// removeExpired applies Retain to outbox mail and to the idempotency keys of appends.
func (a *App) removeExpired() error {
	now := a.Clock.Now()
	return errors.Join(a.Connectors.RemoveMailBefore(now.Add(-a.Retain)), a.Records.DeleteKeysBefore(now.Add(-max(a.Retain, minIdempotencyKeyRetention))))
}
