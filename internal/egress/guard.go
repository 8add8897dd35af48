// Package egress prevents outbound requests from reaching the server's own network. It checks the address that is actually
// dialled, after DNS resolution and on every redirect. It does not handle credentials or retries.
package egress

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"croft/internal/apierror"
)

// AddressNotAllowed is the code of a refusal.
const AddressNotAllowed = "address_not_allowed"

// Guard is an http.RoundTripper that connects only to public addresses, with one optional exception.
type Guard struct {
	// Except is a host:port, in the format of GetHostPort, that is allowed even if it is private.
	Except string
}

var (
	guardedDialer = &net.Dialer{Timeout: 30 * time.Second, Control: rejectPrivateAddress}
	openDialer    = &net.Dialer{Timeout: 30 * time.Second}
	// Two pools, so that a connection opened under an exception never serves anyone without it.
	guardedPool, openPool = newPool(guardedDialer), newPool(openDialer)
)

// newPool ignores proxy variables, since a proxy would bypass the address check.
func newPool(dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext:         dialer.DialContext,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConns:        4096,
		MaxIdleConnsPerHost: 1024,
		// A write on a connection that the server is closing has an unknown outcome. So close idle connections before the server
		// does: Node and Apache wait five seconds.
		IdleConnTimeout:        4 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

func rejectPrivateAddress(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err == nil && IsPublic(target.Addr()) {
		return nil
	}
	return apierror.New(AddressNotAllowed, "the address is loopback, private or link-local, and outbound requests to it are not allowed").
		WithHint("Only a connection that the server's operator made can reach such an address, and only the host and port written in it.")
}

// NewClient returns a client that connects only to public addresses, with a timeout of 30 seconds.
func NewClient() *http.Client { return &http.Client{Transport: Guard{}, Timeout: 30 * time.Second} }

// RoundTrip sends one request. A refusal has the code AddressNotAllowed.
func (g Guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if g.Except != "" && g.Except == GetHostPort(request.URL) {
		return openPool.RoundTrip(request)
	}
	return guardedPool.RoundTrip(request)
}

// Dial connects to a host:port, for protocols other than HTTP.
func (g Guard) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if strings.EqualFold(address, g.Except) {
		return openDialer.DialContext(ctx, network, address)
	}
	return guardedDialer.DialContext(ctx, network, address)
}

// GetHostPort returns the host and port that a request for target would dial.
func GetHostPort(target *url.URL) string {
	defaultPort := "443"
	if target.Scheme == "http" {
		defaultPort = "80"
	}
	return net.JoinHostPort(strings.ToLower(target.Hostname()), cmp.Or(target.Port(), defaultPort))
}
