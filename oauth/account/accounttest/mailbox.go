package accounttest

import (
	"context"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/oauth/account"
)

var (
	codePattern = regexp.MustCompile(`(?m)^\s+(\d{6})$`)
	linkPattern = regexp.MustCompile(`\S*/([0-9a-f]{64})`)
)

// Mail holds the parsed parts of a sign-in or invitation mail.
type Mail struct{ Code, Link, Secret, HTML string }

// Mailbox collects mail. Pass its Deliver method as account.Options.Mail.
type Mailbox struct {
	mu   sync.Mutex
	mail map[string][]Mail
}

// Deliver stores one mail.
func (m *Mailbox) Deliver(_ context.Context, to, _, text, html string) error {
	mail := Mail{HTML: html}
	if match := codePattern.FindStringSubmatch(text); match != nil {
		mail.Code = match[1]
	}
	if match := linkPattern.FindStringSubmatch(text); match != nil {
		mail.Link, mail.Secret = match[0], match[1]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.mail == nil {
		m.mail = map[string][]Mail{}
	}
	m.mail[to] = append(m.mail[to], mail)
	return nil
}

// ListAll returns the mail that accounts has sent to an address, oldest first.
func (m *Mailbox) ListAll(accounts *account.Service, to string) []Mail {
	accounts.WaitForMail()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.mail[to]
}

// GetNewest returns the latest mail to an address.
func (m *Mailbox) GetNewest(t testing.TB, accounts *account.Service, to string) Mail {
	t.Helper()
	all := m.ListAll(accounts, to)
	require.NotEmpty(t, all, "no mail for %s", to)
	return all[len(all)-1]
}

// SignedIn returns the identity of a browser that has just signed in with this address.
func SignedIn(t testing.TB, accounts *account.Service, email string) account.Identity {
	t.Helper()
	link, err := accounts.AdminLogin(email)
	require.NoError(t, err)
	session, _, err := accounts.SignInWithLink(linkPattern.FindStringSubmatch(link)[1])
	require.NoError(t, err)
	identity, err := accounts.AuthenticateSession(session.Secret)
	require.NoError(t, err)
	return identity
}
