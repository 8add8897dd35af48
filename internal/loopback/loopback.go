// Package loopback recognises the names of this computer.
package loopback

import (
	"net/netip"
	"strings"
)

// IsHost reports whether a host, with no port or brackets, can only be this computer.
func IsHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
