package workflow

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/capability"
	"croft/kv"
	"croft/oauth/account"
)

const (
	// WebhookPath is the path prefix of a webhook URL. The token follows it.
	WebhookPath = "/webhooks/"
	// WebhookTokenPrefix identifies the tokens, so that they can be redacted.
	WebhookTokenPrefix = capability.WebhookPrefix
)

var workflowCache = kv.NewRowCache(workflows)

func newWebhookSecret() (secret [16]byte) {
	_, _ = rand.Read(secret[:]) // it never fails
	return secret
}

func (w Workflow) getWebhookToken() string {
	return WebhookTokenPrefix + base64.RawURLEncoding.EncodeToString(slices.Concat(w.key(), w.WebhookSecret[:]))
}

// FindByWebhookToken returns the token's workflow and that workflow's access, or a not_found error.
func FindByWebhookToken(tx *kv.Tx, token string) (Workflow, account.Access, error) {
	ids, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, WebhookTokenPrefix))
	if len(ids) < 32 {
		return Workflow{}, account.Access{}, apierror.NewNotFound()
	}
	w, found := workflowCache.Get(tx, ids[:32])
	if _, hasWebhook := w.Config.FindWebhook(); !found || !hasWebhook || subtle.ConstantTimeCompare([]byte(token), []byte(w.getWebhookToken())) == 0 {
		return Workflow{}, account.Access{}, apierror.NewNotFound()
	}
	access, err := account.ForWorkflow(tx, uuid.UUID(ids[:16]))
	return w, access, err
}

// RotateWebhook replaces a workflow's webhook URL. The old URL stops working immediately.
func (s *Service) RotateWebhook(access account.Access, nameOrID string) error {
	return s.updateWorkflow(access, nameOrID, func(tx *kv.Tx, w Workflow) error {
		w.WebhookSecret = newWebhookSecret()
		workflows.Put(tx, w.key(), w)
		return nil
	})
}
