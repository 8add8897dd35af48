// Package account owns people, orgs, workspaces, sign-in and API keys. Only it can create an Access, which proves that a
// caller may act in a workspace. It does not know what a workspace contains, and has no HTTP handlers.
package account

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"croft/internal/ratelimit"
	"croft/kv"
	"croft/kv/sweep"
)

// Options configures the service. The zero value is valid.
type Options struct {
	// URL is the server's public address, for links.
	URL string
	// OpenSignup lets any address sign in. Otherwise a new one needs an invitation.
	OpenSignup bool
	// Mail sends a sign-in or invitation mail.
	Mail func(ctx context.Context, to, subject, text, html string) error
	// MailOnConsole means that Mail only prints to the server's console.
	MailOnConsole bool
	// PurgeWorkspace stops a deleted workspace's runs, and removes its data outside the workspace tables. It must be
	// idempotent.
	PurgeWorkspace func(workspace uuid.UUID) error
	// DeletePersonData, if set, deletes a deleted account's private data in a workspace.
	DeletePersonData func(tx *kv.Tx, workspace, person uuid.UUID)
}

// Service implements the account operations. It is safe for concurrent use.
type Service struct {
	db                *kv.DB
	clock             clockwork.Clock
	options           Options
	invitationLimiter *ratelimit.Limiter
	pendingMail       sync.WaitGroup
	purgeMutex        sync.Mutex
}

// New returns a service that stores its rows in db.
func New(db *kv.DB, clock clockwork.Clock, options Options) *Service {
	options.URL = strings.TrimRight(options.URL, "/")
	return &Service{
		db: db, clock: clock, options: options,
		invitationLimiter: ratelimit.New(clock, invitationsPerHour, time.Hour/invitationsPerHour),
	}
}

// MailOnConsole reports whether mail is printed on the server's console instead of being sent.
func (s *Service) MailOnConsole() bool { return s.options.MailOnConsole }

// Run calls Sweep now and every hour, until ctx ends.
func (s *Service) Run(ctx context.Context) { sweep.RunHourly(ctx, s.clock, s.Sweep) }

// Sweep finishes interrupted deletions and removes what has expired.
func (s *Service) Sweep() error {
	return errors.Join(
		s.finishDeletions(),
		sweep.DeleteExpiredRows(s.db, sessions, func(tx *kv.Tx, row session) bool {
			return s.hasExpired(row.Expires) || !people.Has(tx, kv.ID(row.Person))
		}),
		sweep.DeleteExpiredRows(s.db, signInLinks, func(_ *kv.Tx, row signInLink) bool { return s.hasExpired(row.Expires) }),
		sweep.DeleteExpiredRows(s.db, signInStates, func(_ *kv.Tx, row signInState) bool {
			row.pruneExpired(s.clock.Now())
			return len(row.MailedAt)+len(row.FailedAt) == 0
		}),
		sweep.DeleteExpiredRows(s.db, invitations, func(_ *kv.Tx, row Invitation) bool { return s.hasExpired(row.Expires) }),
		sweep.DeleteExpiredRows(s.db, invitationsByHash, func(tx *kv.Tx, key kv.Key) bool { return !invitations.Has(tx, key) }),
		sweep.DeleteExpiredRows(s.db, invitationsByEmail, func(tx *kv.Tx, key kv.Key) bool { return !invitations.Has(tx, key) }),
	)
}

func (s *Service) hasExpired(deadline time.Time) bool { return !s.clock.Now().Before(deadline) }
