package ratelimit

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
)

func TestBurstThenSteadyRate(t *testing.T) {
	clock := clockwork.NewFakeClock()
	limiter := New(clock, 2, time.Minute)
	assert.True(t, limiter.Allow("a"))
	assert.True(t, limiter.Allow("a"))
	assert.False(t, limiter.Allow("a"))
	assert.True(t, limiter.Allow("b"))
	clock.Advance(time.Minute)
	assert.True(t, limiter.Allow("a"))
	assert.False(t, limiter.Allow("a"))
}

func TestTheClientKeyIsThePeerAddress(t *testing.T) {
	for _, c := range []struct{ peer, forwarded, expected string }{
		{"192.0.2.1:5", "", "192.0.2.1"},
		{"192.0.2.1:5", "198.51.100.7", "192.0.2.1"},
		{"127.0.0.1:5", "198.51.100.7", "127.0.0.1"},
		{"[2001:db8::1:2]:5", "", "2001:db8::/64"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = c.peer
		r.Header.Set("X-Forwarded-For", c.forwarded)
		assert.Equal(t, c.expected, getClientKey(r))
	}
}
