// Package notify owns the mail that Croft itself sends to members: hook links, and reports of
// failures and doubts. A notice is queued in the commit that causes it, and sent afterwards.
package notify

import (
	"context"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"croft/internal/alarm"
	"croft/internal/duration"
	"croft/internal/instant"
	"croft/internal/mail"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/effect"
	"croft/runtime/store"
)

// MailPlanner plans a message to members of a workspace.
type MailPlanner func(account.Access, mail.Message) (effect.Effect, error)

// Notifier queues and sends notices.
type Notifier struct {
	db       *kv.DB
	clock    clockwork.Clock
	planMail MailPlanner
	alarm    *alarm.Alarm
}

// New returns a notifier that sends nothing before Run.
func New(db *kv.DB, clock clockwork.Clock, planMail MailPlanner) *Notifier {
	return &Notifier{db: db, clock: clock, planMail: planMail, alarm: alarm.New(clock)}
}

type notice struct {
	ID        uuid.UUID       `cbor:"ID"`
	Workspace uuid.UUID       `cbor:"Workspace"`
	Due       instant.Instant `cbor:"Due"`
	Message   mail.Message    `cbor:"Message"`
	Attempts  effect.History  `cbor:"History"`
	// MaybeSent means that the mail may be a repeat, and says so. Nobody can be asked
	// about a notice in doubt, and losing one is worse than repeating it, so it is sent once more.
	MaybeSent bool `cbor:"MaybeSent"`
	// Entries, for a digest, replace Message.Text. OmittedCount counts those past maxDigestEntries.
	Entries      []string `cbor:"Entries,omitempty"`
	OmittedCount int      `cbor:"OmittedCount,omitempty"`
}

// notices is ordered by due time.
var notices = kv.NewTable[notice]("notices")

const (
	maxAttempts  = 12
	firstBackoff = 10 * time.Second
)

func (n notice) key() kv.Key { return kv.Time(n.Due.Time()).ID(n.ID) }

func (n *Notifier) now() instant.Instant { return instant.Of(n.clock.Now()) }

// Queue stores a message, which is sent once tx has committed.
func (n *Notifier) Queue(tx *kv.Tx, workspace uuid.UUID, message mail.Message) {
	n.putNotice(tx, notice{ID: kv.NewID(), Workspace: workspace, Message: message})
}

func (n *Notifier) putNotice(tx *kv.Tx, queued notice) {
	notices.Put(tx, queued.key(), queued)
	tx.AfterCommit(func() { n.alarm.RunBy(queued.Due) })
}

// MarkAllMaybeSent is for a restored database, whose notices the old server may have sent.
func MarkAllMaybeSent(tx *kv.Tx) {
	for _, queued := range notices.ListRows(tx, nil) {
		queued.MaybeSent = true
		notices.Put(tx, queued.key(), queued)
	}
}

// Run sends notices as they fall due, until stopping ends. A mail that is under way then has until aborted ends.
func (n *Notifier) Run(stopping, aborted context.Context) {
	n.alarm.Run(stopping, "sending notices", func(now instant.Instant) (instant.Instant, error) {
		if hold, err := store.ReadRestoreHold(n.db); hold.IsActive() || err != nil {
			return hold.LimitWait(now, 0), err
		}
		for stopping.Err() == nil {
			first, err := kv.Read(n.db, findFirstNotice)
			if err != nil || first == nil {
				return 0, err
			}
			if first.Due > now {
				return first.Due, nil
			}
			if err := n.sendNotice(aborted, *first); err != nil {
				return 0, err
			}
		}
		return 0, nil
	})
}

func findFirstNotice(tx *kv.Tx) (*notice, error) {
	for _, first := range notices.SkipDamaged().Scan(tx, nil) {
		return &first, nil
	}
	return nil, nil
}

// sendNotice makes one attempt with a step's intent record and backoff. Unlike a step, a notice in doubt is sent once more.
func (n *Notifier) sendNotice(ctx context.Context, queued notice) error {
	if queued.Attempts.Unsettled {
		queued.MaybeSent, queued.Attempts.Unsettled = true, false
	}
	plan, err := n.planNotice(queued)
	queued.Attempts.RecordIntent(plan, n.now(), queued.ID.String)
	if err == nil && plan.Store == nil {
		if err := n.db.Update(func(tx *kv.Tx) error { notices.Put(tx, queued.key(), queued); return nil }); err != nil {
			return err
		}
		_, err = plan.Try(ctx, effect.Attempt{Key: queued.Attempts.Key, FirstSent: queued.Attempts.FirstSent.Time()}, false)
	}
	return n.db.Update(func(tx *kv.Tx) error {
		notices.Delete(tx, queued.key())
		if err == nil && plan.Store != nil {
			_, err = plan.Store(tx)
		}
		decision, delay := queued.Attempts.RecordOutcome(plan, false, err)
		if decision == effect.InDoubt && !queued.MaybeSent {
			decision, delay = effect.TryAgain, queued.Attempts.GetRetryDelay(plan.Options)
		}
		if decision == effect.TryAgain {
			queued.Due = n.now().Add(delay)
			notices.Put(tx, queued.key(), queued)
		} else if err != nil {
			slog.Warn("a notice could not be mailed", "subject", queued.Message.Subject, "error", err)
		}
		return nil
	})
}

func (n *Notifier) planNotice(queued notice) (effect.Effect, error) {
	access, err := kv.Read(n.db, func(tx *kv.Tx) (account.Access, error) { return account.ForWorkflow(tx, queued.Workspace) })
	if err != nil {
		return effect.Effect{}, err
	}
	if queued.Entries != nil {
		queued.Message.Text = formatDigest(queued)
	}
	if queued.MaybeSent {
		queued.Message.Text += "\nThis mail may have reached you before: Croft could not tell whether it had.\n"
	}
	plan, err := n.planMail(access, queued.Message)
	plan.Resolve, plan.Options.Retry.Attempts, plan.Options.Retry.Backoff = nil, maxAttempts, duration.Duration(firstBackoff)
	return plan, err
}
