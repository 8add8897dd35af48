package account

import (
	"context"
	"errors"
	"html/template"
	"log/slog"
	"strings"
	"time"
)

const mailTimeout = 30 * time.Second

// actionMail is a mail with one action: open Link, or enter Code.
type actionMail struct {
	To, Subject, Opening, Code, Button, Link, Closing string
}

var actionMailTemplate = template.Must(template.New("letter").Parse(`<!doctype html>
<div style="font:15px/1.5 system-ui,sans-serif;max-width:440px;margin:24px auto;padding:0 16px">
<p>{{.Opening}}</p>
{{if .Code}}<p style="font:600 28px ui-monospace,monospace;letter-spacing:4px">{{.Code}}</p>{{end}}
<p><a href="{{.Link}}" style="display:inline-block;padding:10px 16px;border-radius:6px;background:#2b6a4d;color:#fff;text-decoration:none">{{.Button}}</a></p>
<p style="color:#6b6f76;font-size:13px">{{.Closing}}</p>
</div>`))

func (s *Service) sendMail(ctx context.Context, message actionMail) error {
	if s.options.Mail == nil {
		return errors.New("no mailer is configured")
	}
	var html strings.Builder
	if err := actionMailTemplate.Execute(&html, message); err != nil {
		return err
	}
	text := message.Opening + "\n\n"
	if message.Code != "" {
		text += "    " + message.Code + "\n\n"
	}
	text += "    " + message.Link + "\n\n" + message.Closing + "\n"
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	return s.options.Mail(ctx, message.To, message.Subject, text, html.String())
}

// sendInBackground hides the duration and the result of sending from the caller.
func (s *Service) sendInBackground(message actionMail) {
	s.pendingMail.Go(func() {
		if err := s.sendMail(context.Background(), message); err != nil {
			slog.Error("sign-in mail was not sent; `croft admin login` prints a link", "to", message.To, "error", err)
		}
	})
}

// WaitForMail returns when every sign-in mail has been sent or has failed. Call
// it after the last request, before the process ends.
func (s *Service) WaitForMail() { s.pendingMail.Wait() }
