package connector

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"croft/internal/apierror"
	"croft/internal/compactjson"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

// Plan validates a call on a connection and returns its effect. It is an effect.Planner. It may read the database, so do not
// call it inside a transaction.
func (s *Service) Plan(request effect.Request) (effect.Effect, error) {
	alias := request.Target
	if !slices.Contains(request.Connections, alias) {
		return effect.Effect{}, apierror.New(ConnectionNotDeclared, "the workflow does not declare the connection %.80q", alias).
			WithHint("Add it to the workflow's config: connections: [%.80q].", alias)
	}
	found, err := s.findConnection(request.Access, alias)
	if err != nil {
		return effect.Effect{}, err
	}
	if found == nil && alias == providers.Email.Name {
		return s.planServerMail(request)
	}
	if err := s.checkUsable(request.Access, alias, found); err != nil {
		return effect.Effect{}, err
	}
	if err := s.checkLocalCommand(request.Access, found.connection.Settings); err != nil {
		return effect.Effect{}, err
	}
	method, args, options, err := parseCall(found.connection.Provider, request)
	if err != nil {
		return effect.Effect{}, err
	}
	planned := &plannedCall{service: s, opened: found, access: request.Access, method: method, args: args, safety: method.Safety}
	if method.GetSafety != nil {
		planned.safety = method.GetSafety(found.connection, args)
	}
	result := effect.Effect{
		Perform: planned.perform, Outside: true, Write: planned.safety != provider.Read,
		Options: options, Timeout: method.Timeout, Tokens: planned.tokens.Load,
	}
	if result.Write && planned.safety != provider.Unresolvable {
		result.Resolve = planned.resolve
	}
	if planned.safety == provider.Keyed {
		result.KeyLifetime = provider.KeyLifetime
	}
	return result, nil
}

func (s *Service) checkLocalCommand(access account.Access, settings provider.Args) error {
	switch {
	case !settings.Has("command"):
		return nil
	case !access.IsOperator():
		return apierror.New(apierror.Forbidden, "a local command runs on the server itself, so only the operator can make it or use it, and only in chats")
	case s.options.NoLocalCommands:
		return apierror.New(apierror.Forbidden, "local commands are off on a public server").WithHint("Start Croft with --allow-folders to turn them on.")
	}
	return nil
}

func isLocalCommand(connection *provider.Connection) bool { return connection.Settings.Has("command") }

func parseCall(definition *provider.Provider, request effect.Request) (*provider.Method, provider.Args, effect.Options, error) {
	method := definition.FindMethod(request.Method)
	if method == nil {
		var names []string
		for _, method := range definition.Methods {
			names = append(names, method.Name)
		}
		return nil, nil, effect.Options{}, apierror.Invalid("ctx.%s has no method %.80q", request.Target, request.Method).
			WithHint("Its methods are: %s.", strings.Join(names, ", "))
	}
	args, options, err := method.Parse(request.Args)
	if err != nil {
		argumentErr := apierror.ToPublic(err).WithHint("Call it as ctx.%s.%s.", request.Target, method.Usage())
		argumentErr.Message = "ctx." + request.Target + "." + method.Name + ": " + argumentErr.Message
		return nil, nil, options, argumentErr
	}
	return method, args, options, nil
}

type plannedCall struct {
	service *Service
	opened  *openConnection
	access  account.Access
	method  *provider.Method
	args    provider.Args
	safety  provider.Safety
	tokens  atomic.Int64
}

func (p *plannedCall) perform(ctx context.Context, attempt effect.Attempt) (any, error) {
	result, err := p.run(ctx, attempt, p.method.Do)
	if doubt, ok := errors.AsType[*effect.Doubt](err); ok {
		err = &effect.Unknown{Err: doubt.Err} // only Resolve may return a Doubt
	}
	return result, err
}

func (p *plannedCall) run(ctx context.Context, attempt effect.Attempt, do func(*provider.Call) (any, error)) (any, error) {
	call := p.service.newCall(ctx, p.access, p.opened)
	call.Args, call.Safety, call.Attempt = p.args, p.safety, attempt
	result, err := p.service.runProviderCall(p.opened, call, do)
	p.tokens.Add(call.Tokens)
	if p.safety != provider.Read && err == nil {
		// The engine would fail the step for this result, and a resume would repeat the write.
		if err := limits.CheckValue("the reply to a write that was carried out", result); err != nil {
			return nil, &effect.Doubt{Err: err}
		}
	}
	return result, err
}

func (p *plannedCall) resolve(ctx context.Context, attempt effect.Attempt) (any, error) {
	// A replaced connection may belong to another account, which has seen neither the key nor the write.
	if replaced, err := p.isReplacedSince(attempt.FirstSent); err != nil {
		return nil, &effect.Unknown{Err: err}
	} else if replaced {
		return nil, &effect.Doubt{Err: apierror.New(provider.ProviderError, "the write's reply was lost, and the connection has been replaced since")}
	}
	if p.safety == provider.Keyed && p.service.options.Clock.Since(attempt.FirstSent) > provider.KeyLifetime {
		return nil, &effect.Doubt{Err: apierror.New(provider.ProviderError, "the write's reply was lost, and its idempotency key may have expired")}
	}
	do := p.method.Do
	if p.safety == provider.Verifiable {
		do = p.method.Lookup
	}
	result, err := p.run(ctx, attempt, do)
	switch failure := err.(type) { //nolint:errorlint // run returns these types unwrapped
	case nil, *effect.Retry, *effect.Unknown, *effect.Doubt:
		return result, err
	case *apierror.Error:
		// A typed provider with an idempotency header replays its first response, unless it rejects the caller before reading
		// the key. Any other provider may reject a request just because it is a repeat, as Graph does with 400.
		definition := p.opened.connection.Provider
		status, _ := failure.Details["status"].(float64)
		if p.safety == provider.Keyed && status == http.StatusConflict {
			return nil, &effect.Unknown{Err: failure} // the first request is still in progress
		}
		if p.safety == provider.Keyed && !definition.Raw && definition.IdempotencyHeader != nil && slices.Contains([]float64{http.StatusBadRequest, http.StatusPaymentRequired, http.StatusUnprocessableEntity}, status) {
			return nil, failure
		}
	}
	return nil, &effect.Doubt{Err: err}
}

// isReplacedSince reports whether the alias may have referred to another connection at that time.
func (p *plannedCall) isReplacedSince(since time.Time) (bool, error) {
	return kv.Read(p.service.options.DB, func(tx *kv.Tx) (bool, error) {
		revoked, _ := revocations.Get(tx, kv.ID(p.access.Workspace()).Text(p.opened.row.Alias))
		return p.opened.row.CreatedAt.Truncate(time.Millisecond).After(since) || revoked.Truncate(time.Millisecond).After(since), nil
	})
}

func (s *Service) newCall(ctx context.Context, access account.Access, found *openConnection) *provider.Call {
	return &provider.Call{
		Context: ctx, Conn: found.connection, Vault: tokenRefresher{s, found}, Safety: provider.Read,
		Access: access, Files: s.options.Files, Clock: s.options.Clock,
	}
}

// runProviderCall is the only function that runs provider code, so every result and error is redacted.
func (s *Service) runProviderCall(found *openConnection, call *provider.Call, do func(*provider.Call) (any, error)) (json.RawMessage, error) {
	result, err := do(call)
	if rejected := apierror.GetCode(err) == provider.NeedsReauth; rejected != found.row.Rejected && (rejected || err == nil) {
		// Ignore a storage error: the result matters more, and the next call stores the flag again.
		_, _ = s.updateRow(found.row, func(row *connectionRow) { row.Rejected = rejected })
	}
	var encoded []byte
	if err == nil {
		encoded, err = compactjson.Marshal(result)
	}
	if err != nil {
		return nil, redactError(call.Conn.Redactor, err)
	}
	return call.Conn.Redactor.JSON(encoded), nil
}

// WithConnection runs do with a connection's HTTP layer, for a read that no method declares, such as a streamed model request.
// The result and the error are redacted, but data that do captures is not.
func (s *Service) WithConnection(ctx context.Context, access account.Access, alias string, do func(*provider.Call) (any, error)) (json.RawMessage, error) {
	found, err := s.requireConnection(access, alias)
	if err != nil {
		return nil, err
	}
	if err := s.checkLocalCommand(access, found.connection.Settings); err != nil {
		return nil, err
	}
	return s.runProviderCall(found, s.newCall(ctx, access, found), do)
}
