package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"croft/internal/apierror"
	"croft/internal/httpjson"
	"croft/internal/limits"
	"croft/internal/worker"
	"croft/oauth"
	"croft/oauth/account"
)

// largeBodyBytes is the size, in bytes, above which request bodies are decoded one at a time, since decoding takes several times that.
const largeBodyBytes = 4 * limits.MB

var errRequestSize = apierror.Limit("the request is larger than the limit of %d MB", MaxRequest/limits.MB)

// A bodyLimiter bounds the memory that large request bodies take. Each caller uploads one at a time, so a slow upload
// delays no other caller, and the server decodes one at a time. Neither limit is held while a tool runs.
type bodyLimiter struct {
	uploads  worker.Gate[account.Actor]
	decoding worker.Gate[struct{}]
}

func newBodyLimiter() *bodyLimiter {
	return &bodyLimiter{uploads: worker.Gate[account.Actor]{Width: 1}, decoding: worker.Gate[struct{}]{Width: 1}}
}

type releaseBodyKey struct{}

// releaseBodyLimit lets the next large request be decoded. Call it once this request's arguments have been.
func releaseBodyLimit(ctx context.Context) {
	if release, ok := ctx.Value(releaseBodyKey{}).(func()); ok {
		release()
	}
}

// wrapHandler applies the limits. The request's context must hold the caller's identity.
func (l *bodyLimiter) wrapHandler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > MaxRequest {
			httpjson.Error(w, http.StatusRequestEntityTooLarge, errRequestSize)
			return
		}
		if r.ContentLength >= 0 && r.ContentLength <= largeBodyBytes {
			next.ServeHTTP(w, r)
			return
		}
		content, release, err := l.receiveBody(r.Context(), http.MaxBytesReader(w, r.Body, MaxRequest))
		if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
			httpjson.Error(w, http.StatusRequestEntityTooLarge, errRequestSize)
			return
		} else if err != nil {
			httpjson.Error(w, http.StatusBadRequest, apierror.Invalid("the request's body could not be read: %v", err))
			return
		}
		defer release()
		r = r.WithContext(context.WithValue(r.Context(), releaseBodyKey{}, release))
		r.Body = io.NopCloser(content)
		next.ServeHTTP(w, r)
	})
}

// receiveBody reads all of body and, if it is large, waits until it may be decoded. release may be called more than once.
func (l *bodyLimiter) receiveBody(ctx context.Context, body io.Reader) (content io.Reader, release func(), err error) {
	head, err := io.ReadAll(io.LimitReader(body, largeBodyBytes+1))
	if err != nil || len(head) <= largeBodyBytes {
		return bytes.NewReader(head), func() {}, err
	}
	caller := oauth.IdentityFrom(ctx).Actor()
	if err := l.uploads.Enter(ctx, caller); err != nil {
		return nil, nil, err
	}
	defer l.uploads.Leave(caller)
	tail, err := io.ReadAll(body)
	if err == nil {
		err = l.decoding.Enter(ctx, struct{}{})
	}
	// net.Buffers drops each slice once it has been read.
	return &net.Buffers{head, tail}, sync.OnceFunc(func() { l.decoding.Leave(struct{}{}) }), err
}
