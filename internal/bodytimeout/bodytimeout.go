// Package bodytimeout ends the requests whose bodies stall.
package bodytimeout

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// Default is the timeout that the docs state.
	Default = 30 * time.Second
	// minBytesPerSecond is the rate below which a body uses up its timeout, so that a very slow body counts as stalled.
	minBytesPerSecond = 1024
	// shutdownTimeout replaces the timeout once the server is stopping.
	shutdownTimeout = time.Second
)

// Wrap fails the read of a request body that has stalled for timeout, or for shutdownTimeout once stopping has ended.
// Time that next spends between reads does not count.
func Wrap(stopping context.Context, timeout time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		body := &timedBody{ReadCloser: r.Body, controller: http.NewResponseController(w), isHTTP1: r.ProtoMajor == 1, timeout: timeout, remaining: timeout}
		body.update(func() {})
		defer context.AfterFunc(stopping, body.shortenTimeout)()
		// net/http inspects the type of the original's Body, so next gets a copy.
		timed := *r
		timed.Body = body
		defer func() {
			r.Pattern, r.MultipartForm = timed.Pattern, timed.MultipartForm // for metrics, and for net/http's cleanup
			body.shortenTimeout()
			body.update(func() { body.isDone = true })
		}()
		next.ServeHTTP(w, &timed)
	})
}

type timedBody struct {
	io.ReadCloser
	controller *http.ResponseController
	isHTTP1    bool

	mu                 sync.Mutex
	timeout, remaining time.Duration
	isReading          bool
	// isDone is set at the end of the body or of the handler, after which the deadline belongs to net/http.
	isDone bool
}

// update applies change and sets the read deadline. For HTTP/1 it stays set between reads, since net/http drains an
// unread body before it sends a response. For HTTP/2 it does not, since an expired deadline ends even an idle stream.
func (b *timedBody) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change(); b.isDone {
		return
	}
	var deadline time.Time
	if b.isReading || b.isHTTP1 {
		deadline = time.Now().Add(b.remaining)
	}
	_ = b.controller.SetReadDeadline(deadline) // only a response recorder has none
}

func (b *timedBody) shortenTimeout() {
	b.update(func() { b.timeout, b.remaining = min(b.timeout, shutdownTimeout), min(b.remaining, shutdownTimeout) })
}

func (b *timedBody) Read(buffer []byte) (int, error) {
	b.update(func() { b.isReading = true })
	start := time.Now()
	count, err := b.ReadCloser.Read(buffer)
	b.update(func() {
		b.isReading = false
		b.remaining = min(b.timeout, b.remaining-time.Since(start)+time.Duration(count)*time.Second/minBytesPerSecond)
		if err == io.EOF && !b.isDone { // io.Reader returns it unwrapped
			b.isDone = true
			_ = b.controller.SetReadDeadline(time.Time{}) // or it would cancel the request's context
		}
	})
	return count, err
}
