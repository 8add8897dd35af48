package proxy

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	for _, c := range []struct{ trusted, peer, forwarded, expected string }{
		{"", "127.0.0.1:5", "198.51.100.7", "127.0.0.1:5"},
		{"127.0.0.1", "192.0.2.1:5", "198.51.100.7", "192.0.2.1:5"},
		{"127.0.0.1", "127.0.0.1:5", "203.0.113.9, 198.51.100.7", "198.51.100.7:0"},
		{"127.0.0.1", "[::ffff:127.0.0.1]:5", "[2001:db8::1]:7", "[2001:db8::1]:7"},
		{"127.0.0.1 10.0.0.0/8", "127.0.0.1:5", "203.0.113.9, 198.51.100.7, 10.1.2.3", "198.51.100.7:0"},
		{"127.0.0.1", "127.0.0.1:5", "203.0.113.9, unknown", "127.0.0.1:5"},
		{"127.0.0.1", "127.0.0.1:5", "", "127.0.0.1:5"},
	} {
		var trusted Trusted
		for text := range strings.FieldsSeq(c.trusted) {
			var network Network
			require.NoError(t, network.UnmarshalText([]byte(text)))
			trusted = append(trusted, network)
		}
		r, actual := httptest.NewRequest(http.MethodGet, "/", nil), ""
		r.RemoteAddr = c.peer
		r.Header.Set("X-Forwarded-For", c.forwarded)
		trusted.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { actual = r.RemoteAddr })).ServeHTTP(nil, r)
		assert.Equal(t, c.expected, actual, c)
	}
	assert.ErrorContains(t, new(Network).UnmarshalText([]byte("proxy.example.com")), "neither")
}
