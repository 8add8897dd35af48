package trigger

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func FuzzWebhookInput(f *testing.F) {
	f.Add("application/json; charset=latin1", []byte("{\"a\": \"\xe5\"}"))
	f.Add("application/x-www-form-urlencoded", []byte("a=1&a=%ff;b"))
	f.Add("multipart/form-data; boundary=b", []byte("--b\r\nContent-Disposition: form-data; name=a; filename=c\r\n\r\nd\r\n--b--"))
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		if input, _, err := parseBody(contentType, body); err != nil {
			require.Equal(t, apierror.InvalidArgument, apierror.GetCode(err))
		} else {
			require.True(t, input == nil || json.Valid(input) && utf8.Valid(input), "%q", input)
		}
	})
}
