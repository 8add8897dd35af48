package artifact

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"croft/assets/document"
	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/capability"
	"croft/internal/httpjson"
	"croft/internal/largeint"
	"croft/internal/limits"
	"croft/kv"
	"croft/records"
	"croft/web/request"
)

const maxQueryRows = 10_000

// shellCalls maps each call name to its handler, which returns a value to send as JSON or an io.ReadCloser to stream.
var shellCalls = map[string]func(*Handlers, viewerContext) (any, error){
	"open": (*Handlers).openArtifact, "wait": (*Handlers).waitForChange,
	"query": (*Handlers).runQuery, "data": (*Handlers).readDocument, "file": (*Handlers).openFile,
	"hooks": (*Handlers).readHooks, "question": (*Handlers).readHookPrompt, "resume": (*Handlers).answerHook,
}

// handleShellCall authorizes every call itself, because a viewer can send the same requests without the shell.
func (h *Handlers) handleShellCall(rc *request.Context) error {
	viewer, err := h.loadViewer(rc)
	if err != nil {
		return err
	}
	var result any
	if call := shellCalls[rc.GetValue("call")]; call == nil {
		err = apierror.Invalid("there is no call %.40q", rc.GetValue("call"))
	} else {
		result, err = call(h, viewer)
	}
	if rc.Request.Context().Err() != nil && err != nil {
		return nil // the client disconnected
	}
	if content, isStream := result.(io.ReadCloser); isStream && err == nil {
		defer content.Close()
		if err := copyWithoutCapabilities(rc.Writer, content); err != nil {
			slog.Debug("sending an artifact's file failed", "error", err)
		}
		return nil
	}
	reply := map[string]any{"value": result}
	if err != nil {
		reply = map[string]any{"error": apierror.ToPublic(err)}
	}
	encoded, encodeErr := json.Marshal(reply)
	if encodeErr != nil {
		return encodeErr
	}
	status := http.StatusOK
	if apiErr, isError := reply["error"].(*apierror.Error); isError {
		status = request.GetHTTPStatus(apiErr)
	}
	httpjson.Write(rc.Writer, status, json.RawMessage(capability.MaskUnless(false, encoded)))
	return nil
}

func (h *Handlers) openArtifact(viewer viewerContext) (any, error) {
	html, err := kv.Read(h.DB, viewer.page.ReadHTML)
	if err != nil {
		return nil, err
	}
	state, err := h.readPageState(viewer)
	return map[string]any{"html": html, "state": state}, err
}

func (h *Handlers) runQuery(viewer viewerContext) (any, error) {
	sql, err := viewer.page.GetQuerySQL(viewer.GetValue("name"))
	if err != nil {
		return nil, err
	}
	result, err := h.Records.Query(viewer.Request.Context(), viewer.page.Access, records.Query{
		SQL: sql, Params: json.RawMessage(viewer.GetValue("params")), MaxRows: maxQueryRows, MaxBytes: limits.Value, MaskTokens: true,
	})
	if code := apierror.GetCode(err); viewer.member == nil && (code == records.SQLError || code == records.SQLNotAllowed) {
		// The full message names other streams and columns, and can quote values.
		err = apierror.New(code, "query %q failed", viewer.GetValue("name")).WithHint("A member who opens this page is told why.")
	}
	return result, err
}

func (h *Handlers) readDocument(viewer viewerContext) (any, error) {
	document, err := kv.Read(h.DB, func(tx *kv.Tx) (document.Document, error) {
		return viewer.page.GetDocument(tx, viewer.GetValue("name"))
	})
	if apierror.GetCode(err) == apierror.NotFound {
		return nil, nil
	}
	return json.RawMessage(largeint.Quote(document.Value)), err
}

func (h *Handlers) openFile(viewer viewerContext) (any, error) {
	handle, err := kv.Read(h.DB, func(tx *kv.Tx) (file.Handle, error) { return viewer.page.GetFile(tx, h.Files, viewer.GetValue("name")) })
	if apierror.GetCode(err) == apierror.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	file, err := h.Files.Open(viewer.page.Access, handle)
	if err == nil { // the real type goes in a header that browsers ignore
		viewer.Writer.Header().Set("Content-Type", "application/octet-stream")
		viewer.Writer.Header().Set("Croft-File-Type", handle.ContentType)
	}
	return file, err
}

// copyWithoutCapabilities copies content to w with capability tokens masked. It buffers the end of each chunk, because a hook's
// URL may span two chunks.
func copyWithoutCapabilities(w io.Writer, content io.Reader) error {
	const chunkSize, maxTokenLength = 256 << 10, 256
	var pending bytes.Buffer
	for {
		_, err := io.CopyN(&pending, content, chunkSize)
		copy(pending.Bytes(), capability.MaskUnless(false, pending.Bytes()))
		if errors.Is(err, io.EOF) {
			_, err = pending.WriteTo(w)
			return err
		}
		if err == nil {
			_, err = w.Write(pending.Next(pending.Len() - maxTokenLength))
		}
		if err != nil {
			return err
		}
	}
}
