package connector

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/mail"
	"croft/kv"
	"croft/kv/sweep"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

// OutboxMail is a mail that was stored because the server has no mailer. Its HTML is untrusted, so a page must display it in a
// sandboxed frame.
type OutboxMail struct {
	ID          uuid.UUID     `json:"id"`
	At          time.Time     `json:"at"`
	Workflow    string        `json:"workflow,omitempty"`
	Run         uuid.UUID     `json:"run_id,omitzero"`
	To          []string      `json:"to"`
	Cc          []string      `json:"cc,omitempty"`
	Bcc         []string      `json:"bcc,omitempty"`
	Subject     string        `json:"subject"`
	Text        string        `json:"text,omitempty"`
	HTML        string        `json:"html,omitempty"`
	Attachments []file.Handle `json:"attachments,omitempty"`
}

var outbox = kv.NewWorkspaceTable[OutboxMail]("outbox")

// ListOutbox returns up to limit mails (50 if zero), newest first. before is empty, or the last id of the previous page.
func (s *Service) ListOutbox(access account.Access, before string, limit int) ([]OutboxMail, error) {
	if err := access.Require(account.RunsRead); err != nil {
		return nil, err
	}
	prefix, from := kv.ID(access.Workspace()), kv.Key(nil)
	if before != "" {
		id, err := uuid.Parse(before)
		if err != nil {
			return nil, apierror.Invalid("before must be the id of a mail in the outbox, got %.80q", before)
		}
		from = prefix.ID(id)
	}
	if limit <= 0 {
		limit = 50
	}
	return kv.Read(s.options.DB, func(tx *kv.Tx) ([]OutboxMail, error) {
		mails := []OutboxMail{}
		for _, outboxMail := range outbox.ScanBack(tx, prefix, from) {
			if mails = append(mails, outboxMail); len(mails) == limit {
				break
			}
		}
		return mails, nil
	})
}

// RemoveMailBefore deletes the mail older than cutoff from every workspace's outbox.
func (s *Service) RemoveMailBefore(cutoff time.Time) error {
	return sweep.DeleteExpiredRows(s.options.DB, outbox, func(_ *kv.Tx, outboxMail OutboxMail) bool { return outboxMail.At.Before(cutoff) })
}

// UsesOutbox reports whether a workflow with these connection aliases would have its mail stored instead of sent.
func (s *Service) UsesOutbox(access account.Access, aliases []string) bool {
	if s.options.Mailer != nil || !slices.Contains(aliases, providers.Email.Name) {
		return false
	}
	found, err := s.findConnection(access, providers.Email.Name)
	return err == nil && found == nil
}

// PlanNotification plans a mail from Croft to members, through the server's mailer or else to the outbox. It may read the
// database, so do not call it inside a transaction.
func (s *Service) PlanNotification(access account.Access, message mail.Message) (effect.Effect, error) {
	if err := s.checkMembers(access, message); err != nil {
		return effect.Effect{}, err
	}
	if s.options.Mailer == nil {
		return s.planOutbox(access, message, OutboxMail{}), nil
	}
	return s.planMailer(access, nil, func(*provider.Call) (mail.Message, error) { return message, nil }), nil
}

// planServerMail plans ctx.email for a workspace that has no connection of that name.
func (s *Service) planServerMail(request effect.Request) (planned effect.Effect, err error) {
	_, args, options, err := parseCall(providers.Email, request)
	if err != nil {
		return planned, err
	}
	message := providers.BuildEnvelope(args)
	// The outbox applies the same recipient check as sending, so adding a mailer later does not break a workflow.
	if err := s.checkMembers(request.Access, message); err != nil {
		return planned, err
	}
	if s.options.Mailer != nil {
		planned = s.planMailer(request.Access, args, providers.BuildMessage)
	} else {
		origin := OutboxMail{Workflow: request.Workflow, Run: request.Run, Attachments: args.Files("attachments")}
		planned, err = s.planOutbox(request.Access, message, origin), s.checkAttachmentsExist(request.Access, origin.Attachments)
	}
	planned.Options = options
	return planned, err
}

func (s *Service) planMailer(access account.Access, args provider.Args, compose func(*provider.Call) (mail.Message, error)) effect.Effect {
	return effect.Effect{Outside: true, Write: true, Perform: func(ctx context.Context, attempt effect.Attempt) (any, error) {
		call := &provider.Call{Context: ctx, Args: args, Access: access, Files: s.options.Files, Attempt: attempt}
		message, err := compose(call)
		if err != nil {
			return nil, err
		}
		sent, err := providers.SendMail(call, s.options.Mailer, message)
		if err != nil {
			return nil, redactError(s.mailerSecrets, err)
		}
		return sent, nil
	}}
}

func (s *Service) planOutbox(access account.Access, message mail.Message, outboxMail OutboxMail) effect.Effect {
	outboxMail.To, outboxMail.Cc, outboxMail.Bcc = message.To, message.Cc, message.Bcc
	outboxMail.Subject, outboxMail.Text, outboxMail.HTML = message.Subject, message.Text, message.HTML
	return effect.Effect{Store: func(tx *kv.Tx) (any, error) {
		outboxMail.ID, outboxMail.At = kv.NewID(), s.options.Clock.Now().UTC()
		outbox.Put(tx, kv.ID(access.Workspace()).ID(outboxMail.ID), outboxMail)
		return providers.SendResult{Delivered: "outbox", MessageID: outboxMail.ID.String()}, nil
	}}
}

func (s *Service) checkAttachmentsExist(access account.Access, attachments []file.Handle) error {
	call := provider.Call{Access: access, Files: s.options.Files}
	for _, handle := range attachments {
		file, err := call.OpenFile(handle)
		if err != nil {
			return err
		}
		file.Close()
	}
	return nil
}

func (s *Service) checkMembers(access account.Access, message mail.Message) error {
	recipients, err := message.GetRecipients()
	if err != nil {
		return err
	}
	return s.options.DB.View(func(tx *kv.Tx) error {
		members := account.ListMemberEmails(tx, access)
		for _, recipient := range recipients {
			if address, _ := account.NormalizeEmail(recipient.Address); !slices.Contains(members, address) {
				return apierror.New(RecipientNotAllowed, "%s is not a member of this workspace or its org, and without a connection ctx.email reaches only members", recipient.Address).
					WithHint("Invite them, or have an owner or admin make an email connection with SMTP settings at %s.", s.getConnectionsURL(access))
			}
		}
		return nil
	})
}
