package data

import (
	"cmp"

	"croft/internal/apierror"
	"croft/runtime/connector"
	"croft/web/request"
	"croft/web/ui"
)

func buildMailPath(rc *request.Context, mail connector.OutboxMail, page string) string {
	return rc.BuildPath("/data/outbox/" + mail.ID.String() + page)
}

func getSubject(mail connector.OutboxMail) string { return cmp.Or(mail.Subject, "No subject") }

func (h *Handlers) showOutbox(rc *request.Context) error {
	mails, err := h.Connectors.ListOutbox(rc.Access, rc.GetValue("after"), ui.ItemsPerPage+1)
	if err != nil {
		return err
	}
	mails, next := ui.SplitPage(mails, ui.ItemsPerPage, func(mail connector.OutboxMail) string { return mail.ID.String() })
	return ui.RenderPage(rc, "Outbox", outboxPage(rc, mails, next))
}

// withMail calls handle with the mail whose ID is in the path. The outbox has no lookup by ID, so it lists one mail before
// ID+1.
func (h *Handlers) withMail(handle func(*request.Context, connector.OutboxMail) error) request.Handler {
	return func(rc *request.Context) error {
		next := rc.GetID()
		for i := len(next) - 1; i >= 0; i-- {
			if next[i]++; next[i] != 0 {
				break
			}
		}
		mails, err := h.Connectors.ListOutbox(rc.Access, next.String(), 1)
		if len(mails) == 0 || mails[0].ID != rc.GetID() {
			return cmp.Or[error](err, apierror.NewNotFound())
		}
		return handle(rc, mails[0])
	}
}

func (h *Handlers) showMail(rc *request.Context, mail connector.OutboxMail) error {
	if n := rc.GetInt("attachment"); n > len(mail.Attachments) {
		return apierror.NewNotFound()
	} else if n > 0 {
		return h.sendFile(rc, mail.Attachments[n-1])
	}
	rc.AllowFrames()
	return ui.RenderPage(rc, getSubject(mail), mailPage(rc, mail))
}

func sendMailHTML(rc *request.Context, mail connector.OutboxMail) error {
	return rc.SendPreview(mail.HTML, buildMailPath(rc, mail, ""))
}
