// Package ratelimit limits each caller's request rate, in bounded memory. The caller of the package writes the error
// response.
package ratelimit

import (
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"
)

const maxTrackedCallers = 10_000

// Limiter has a token bucket for each recent caller. It is safe for concurrent use.
type Limiter struct {
	clock    clockwork.Clock
	burst    int
	interval time.Duration

	mu      sync.Mutex
	buckets *simplelru.LRU[string, *rate.Limiter]
}

// New returns a limiter that allows each caller a burst of requests, and then one request per interval.
func New(clock clockwork.Clock, burst int, interval time.Duration) *Limiter {
	buckets, _ := simplelru.NewLRU[string, *rate.Limiter](maxTrackedCallers, nil) // it fails only on a size below 1
	return &Limiter{clock: clock, burst: burst, interval: interval, buckets: buckets}
}

// Allow reports whether caller is within its limit, and counts the request if so.
func (l *Limiter) Allow(caller string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, found := l.buckets.Get(caller)
	if !found {
		bucket = rate.NewLimiter(rate.Every(l.interval), l.burst)
		l.buckets.Add(caller, bucket)
	}
	return bucket.AllowN(l.clock.Now(), 1)
}

// AllowRequest is Allow for the request's network address. When it refuses, it
// sets Retry-After, and the caller answers 429.
func (l *Limiter) AllowRequest(w http.ResponseWriter, r *http.Request) bool {
	allowed := l.Allow(getClientKey(r))
	if !allowed {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(l.interval.Seconds()))))
	}
	return allowed
}

func getClientKey(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	ip := peer.Addr().Unmap()
	if ip.Is6() { // one subscriber has a whole /64
		return netip.PrefixFrom(ip, 64).Masked().String()
	}
	return ip.String()
}
