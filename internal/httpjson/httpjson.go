// Package httpjson writes JSON replies.
package httpjson

import (
	"encoding/json"
	"net/http"

	"croft/internal/apierror"
)

// Write sends value as JSON that is never cached.
func Write(w http.ResponseWriter, status int, value any) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only when the client has gone
}

// Error sends {error: {code, message, hint?}}.
func Error(w http.ResponseWriter, status int, err error) {
	Write(w, status, map[string]*apierror.Error{"error": apierror.ToPublic(err)})
}
