package egress_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/egress"
)

func TestPublic(t *testing.T) {
	for expected, addresses := range map[bool]string{
		false: `0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.8.8.8 169.254.0.1 172.16.0.0 172.31.255.255 192.0.0.9 192.168.1.1
			198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1
			fc00::1 fd12::1 fe80::1%eth0 fec0::1 ff02::1`,
		true: `1.0.0.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
			::ffff:11.0.0.1 64:ff9b::11.0.0.1 2600::1 2001:200::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			require.Equal(t, expected, egress.IsPublic(netip.MustParseAddr(address)), address)
		}
	}
	require.False(t, egress.IsPublic(netip.Addr{}))
}

func TestTheExceptionOpensOneHostAndPort(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") }))
	defer other.Close()
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
	}))
	defer own.Close()
	guard := egress.Guard{Except: own.Listener.Addr().String()}
	excepted := &http.Client{Transport: guard}
	get := func(client *http.Client, address string) error {
		response, err := client.Get(address)
		if err == nil {
			response.Body.Close()
		}
		return err
	}

	require.NoError(t, get(excepted, own.URL))
	_, dialled := guard.Dial(t.Context(), "tcp", other.Listener.Addr().String())
	for name, err := range map[string]error{
		"no exception, though a connection is idle": get(egress.NewClient(), own.URL),
		"a name that resolves to loopback":          get(egress.NewClient(), strings.Replace(own.URL, "127.0.0.1", "localhost", 1)),
		"another port":                              get(excepted, other.URL),
		"a redirect":                                get(excepted, own.URL+"/away"),
		"a plain dial":                              dialled,
	} {
		require.Equal(t, egress.AddressNotAllowed, apierror.GetCode(err), name)
	}
}
