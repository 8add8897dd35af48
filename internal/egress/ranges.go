package egress

import (
	"net/netip"
	"slices"
)

var (
	// From IANA's registries of special-purpose addresses.
	reservedPrefixes = parsePrefixes(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
		"168.63.129.16/32", // Azure's host agent, which has a public-looking address
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	)
	globalV6 = netip.MustParsePrefix("2000::/3")
	nat64    = netip.MustParsePrefix("64:ff9b::/96")
)

// IsPublic reports whether ip is a publicly routable address.
func IsPublic(ip netip.Addr) bool {
	ip = ip.WithZone("").Unmap()
	if nat64.Contains(ip) { // how a host with only IPv6 reaches IPv4
		ip, _ = netip.AddrFromSlice(ip.AsSlice()[12:])
	}
	return (ip.Is4() || globalV6.Contains(ip)) &&
		!slices.ContainsFunc(reservedPrefixes, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

func parsePrefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}
