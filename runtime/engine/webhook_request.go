package engine

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"croft/internal/compactjson"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// maskedValue replaces the value of a webhook's header or query parameter wherever Croft stores or shows it in the clear.
const maskedValue = "[masked]"

var (
	// publicHeaders are known to hold no credential. Any other header, and any query parameter, may.
	publicHeaders = regexp.MustCompile(`^(accept(-[a-z]+)?|content-(type|length|encoding)|date|user-agent|idempotency-key|webhook-id|x-request-id)$` +
		`|-(event|event-type|topic|delivery|timestamp)$`)
	credentialNames = regexp.MustCompile(`(?i)key|token|secret|auth|pass|signature|credential|session`)
)

// webhookRequest is the part of ctx.trigger that may hold credentials.
type webhookRequest struct {
	Headers map[string]string `json:"headers,omitzero"`
	Query   map[string]string `json:"query,omitzero"`
}

// setRunContext stores ctx.run and ctx.trigger in a payload, with a webhook's headers and query sealed.
func (e *Engine) setRunContext(p *store.Payload, workspace uuid.UUID, runContext store.RunContext) (err error) {
	if trigger := &runContext.Trigger; len(trigger.Headers)+len(trigger.Query) > 0 {
		request, err := json.Marshal(webhookRequest{trigger.Headers, trigger.Query})
		if err != nil {
			return err
		}
		p.SealedRequest = e.Key.Seal(request, workspace[:])
		trigger.Headers, trigger.Query = maps.Clone(trigger.Headers), maps.Clone(trigger.Query)
		for name := range trigger.Headers {
			if !publicHeaders.MatchString(name) {
				trigger.Headers[name] = maskedValue
			}
		}
		for name := range trigger.Query {
			trigger.Query[name] = maskedValue
		}
	}
	p.Context, err = compactjson.Marshal(runContext)
	return err
}

// unsealRequest returns the real headers and query, if the payload has any. isLost means that they
// were sealed under another key: code that reads them then fails, and other code runs.
func (e *Engine) unsealRequest(workspace uuid.UUID, p store.Payload) (request []byte, isLost bool) {
	if p.SealedRequest == nil {
		return nil, false
	}
	request, err := e.Key.Open(p.SealedRequest, workspace[:])
	return request, err != nil
}

const (
	minNamedCredentialLength = 4
	minCredentialLength      = 20
)

// maskCredentials masks the request's likely credentials in console lines, which often hold all of ctx.trigger.
func maskCredentials(encodedRequest []byte, lines []sandbox.Log) {
	if len(lines) == 0 || encodedRequest == nil {
		return
	}
	var request webhookRequest
	_ = json.Unmarshal(encodedRequest, &request) // setRunContext wrote it
	maps.DeleteFunc(request.Headers, func(name, _ string) bool { return publicHeaders.MatchString(name) })
	var pairs []string
	for _, values := range []map[string]string{request.Headers, request.Query} {
		for name, value := range values {
			if len(value) >= minCredentialLength || len(value) >= minNamedCredentialLength && credentialNames.MatchString(name) {
				quoted, _ := compactjson.Marshal(value) // a string
				pairs = append(pairs, value, maskedValue, string(quoted[1:len(quoted)-1]), maskedValue)
			}
		}
	}
	replacer := strings.NewReplacer(pairs...)
	for i := range lines {
		lines[i].Text = replacer.Replace(lines[i].Text)
	}
}
