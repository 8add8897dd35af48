package trigger

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/internal/httpjson"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/connector/provider"
	"croft/runtime/engine"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

const (
	webhookWaitTimeout = time.Minute
	// maxDrainedBytes is how much of a body that is too large is read anyway. A sender that is cut off sees a reset, not the 413, and retries.
	maxDrainedBytes = 4 * limits.Value
)

// ServeHTTP answers every URL under workflow.WebhookPath.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		httpjson.Error(w, http.StatusMethodNotAllowed, apierror.Invalid("a webhook takes POST"))
		return
	}
	if err := s.receiveWebhook(w, r); err != nil {
		status := getHTTPStatus(err)
		if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "60")
		}
		httpjson.Error(w, status, err)
	}
}

func getHTTPStatus(err error) int {
	if errors.Is(err, engine.ErrQueueFull) || errors.Is(err, kv.ErrQuotaExceeded) {
		return http.StatusTooManyRequests
	}
	switch apierror.GetCode(err) {
	case apierror.NotFound:
		return http.StatusNotFound
	case apierror.InvalidArgument, engine.CodeInvalidInput:
		return http.StatusBadRequest
	case apierror.LimitExceeded:
		return http.StatusRequestEntityTooLarge
	case provider.BadSignature:
		return http.StatusUnauthorized
	}
	return http.StatusServiceUnavailable // paused, unable to verify, or unable to store: the sender should retry
}

var errBodySize = apierror.Limit("the body is larger than the limit of %d MB", limits.Value/limits.MB)

func (s *Service) receiveWebhook(w http.ResponseWriter, r *http.Request) error {
	var launch engine.Launch
	var hold store.RestoreHold
	access, err := kv.Read(s.db, func(tx *kv.Tx) (access account.Access, err error) {
		launch.Workflow, access, err = workflow.FindByWebhookToken(tx, strings.TrimPrefix(r.URL.Path, workflow.WebhookPath))
		hold = store.GetRestoreHold(tx)
		return access, err
	})
	if apierror.GetCode(err) == apierror.NotFound {
		return apierror.New(apierror.NotFound, "there is no webhook at this URL")
	} else if err != nil {
		return err
	}
	if r.ContentLength > maxDrainedBytes {
		return errBodySize
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, limits.Value+1))
	if len(body) > limits.Value {
		_, _ = io.CopyN(io.Discard, r.Body, maxDrainedBytes)
		return errBodySize
	}
	if err != nil {
		return apierror.Invalid("the body could not be read: %v", err)
	}
	if body, err = decompress(r.Header.Get("Content-Encoding"), body); err != nil {
		return err
	}

	config, _ := launch.Workflow.Config.FindWebhook()
	var delivery connector.Delivery
	if config.Verify != "" {
		if delivery, err = s.connectors.VerifyWebhook(access, config.Verify, r.Header, body); err != nil {
			return err
		}
	}
	if delivery.Reply != nil {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = w.Write(delivery.Reply)
		return nil
	}
	if key := cmp.Or(r.Header.Get(config.DedupeHeader), delivery.ID, r.Header.Get("Idempotency-Key")); key != "" {
		if launch.Key = "webhook " + key; hold.MayRedeliver(s.now()) {
			launch.Restore = hold.NewMark()
		}
	}
	query := r.URL.Query()
	wait := query.Get("wait") == "true"
	query.Del("wait")
	var rawBody string
	if launch.Input, rawBody, err = parseBody(r.Header.Get("Content-Type"), body); err != nil {
		return err
	}
	launch.Trigger = store.Trigger{Type: workflow.TriggerWebhook, Headers: collectHeaders(r.Header), Query: getFirstValues(query), RawBody: &rawBody}
	prepared, err := s.engine.Prepare(r.Context(), access, launch)
	if err != nil {
		return err
	}
	if wait && !hold.IsActive() {
		return runAndReply(w, r, prepared)
	}
	started, err := prepared.Start()
	if err == nil {
		httpjson.Write(w, http.StatusAccepted, started)
	}
	return err
}

func runAndReply(w http.ResponseWriter, r *http.Request, prepared *engine.PreparedRun) error {
	started, err := prepared.StartBeforeCommit()
	if err != nil {
		return err
	}
	id := started.ID.String()
	w.Header().Set("Croft-Run-Id", id)
	// Whatever happens to the wait, the run is durable, and the sender must not take it for lost.
	switch run, _ := prepared.WaitForOutcome(r.Context(), started, webhookWaitTimeout); run.Status {
	case store.Completed:
		httpjson.Write(w, http.StatusOK, run.Output)
	case store.Failed, store.Cancelled:
		httpjson.Write(w, http.StatusInternalServerError, map[string]any{
			"run_id": id, "status": run.Status, "error": apierror.Error{Code: run.Error.Code, Message: run.Error.Message},
		})
	default:
		httpjson.Write(w, http.StatusAccepted, started)
	}
	return nil
}
