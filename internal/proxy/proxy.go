// Package proxy determines the client address of a request that came through reverse proxies.
package proxy

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Network is an address, or a range of them such as 10.0.0.0/8.
type Network struct{ prefix netip.Prefix }

// UnmarshalText reads either form.
func (n *Network) UnmarshalText(text []byte) (err error) {
	if ip, err := netip.ParseAddr(string(text)); err == nil {
		n.prefix = netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
		return nil
	}
	if n.prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is neither an IP address nor a range such as 10.0.0.0/8", text)
	}
	return nil
}

// Trusted lists the proxies from which X-Forwarded-For is accepted.
type Trusted []Network

// Wrap gives next requests whose RemoteAddr is the client's.
func (t Trusted) Wrap(next http.Handler) http.Handler {
	if len(t) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = t.findClientAddress(r).String()
		next.ServeHTTP(w, r)
	})
}

// findClientAddress reads X-Forwarded-For from the right, since each proxy appends the address of its peer. It stops at
// the first address that is not a trusted proxy, since the client can forge anything to the left of that.
func (t Trusted) findClientAddress(r *http.Request) netip.AddrPort {
	client, _ := netip.ParseAddrPort(r.RemoteAddr)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		earlier, err := parseHop(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(t, func(n Network) bool { return n.prefix.Contains(client.Addr().Unmap()) }) {
			break
		}
		client = earlier
	}
	return client
}

func parseHop(hop string) (netip.AddrPort, error) {
	if ip, err := netip.ParseAddr(hop); err == nil {
		return netip.AddrPortFrom(ip, 0), nil
	}
	return netip.ParseAddrPort(hop)
}
