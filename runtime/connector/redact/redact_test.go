package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/seeded"
	"croft/runtime/connector/redact"
)

func TestEchoesAreRemoved(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		secret := rapid.StringMatching(`K3Y[ -~é]{5,30}`).Draw(t, "secret")
		before, after := rapid.StringMatching(`[a-z:"\n]{0,7}`).Draw(t, "before"), rapid.StringMatching(`[a-z\\]{0,7}`).Draw(t, "after")
		redactor, echo := redact.Redactor{}.With(secret), before+secret+after
		// If the secret ends in a backslash, the following backslashes can complete its escaped form.
		if rest, escaped := strings.CutPrefix(secret+after, strings.ReplaceAll(secret, `\`, `\\`)); escaped && !strings.Contains(secret, `"`) {
			after = rest
		}
		require.Equal(t, before+redact.Placeholder+after, redactor.Text(echo))
		streamed, err := io.ReadAll(redactor.Reader(iotest.OneByteReader(strings.NewReader(strings.Repeat(echo, 9)))))
		require.NoError(t, err)
		require.Equal(t, strings.Repeat(before+redact.Placeholder+after, 9), string(streamed))

		nested, _ := json.Marshal(echo)
		for _, encoded := range []string{
			echo, string(nested), url.QueryEscape(echo), url.PathEscape(echo),
			base64.StdEncoding.EncodeToString([]byte(echo)), base64.RawURLEncoding.EncodeToString([]byte(echo)),
		} {
			text, _ := json.Marshal(map[string]any{encoded: []any{encoded, 1.5e30, true}})
			redacted := redactor.JSON(text)
			require.True(t, json.Valid(redacted))
			require.Equal(t, 2, strings.Count(string(redacted), redact.Placeholder), "%s", redacted)
		}
	})
}

func TestAStreamedSecretThatHoldsAnotherLeavesNoRemainder(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		inner := rapid.StringMatching(`K3Y[a-z]{3,12}`).Draw(t, "inner")
		outer := rapid.StringMatching(`[0-9]{0,4}`).Draw(t, "head") + inner + rapid.StringMatching(`[0-9]{1,12}`).Draw(t, "tail")
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{inner, outer, "plain"}), 1, 20).Draw(t, "pieces")
		echo, cut := strings.Join(pieces, " "), rapid.IntRange(0, 200).Draw(t, "cut")
		source := strings.NewReader(echo)
		streamed, err := io.ReadAll(redact.Redactor{}.With(inner, outer).Reader(io.MultiReader(io.LimitReader(source, int64(cut)), iotest.OneByteReader(source))))
		require.NoError(t, err)
		require.Equal(t, strings.NewReplacer(outer, redact.Placeholder, inner, redact.Placeholder).Replace(echo), string(streamed))
	})
}

func TestJSON(t *testing.T) {
	redactor := redact.Redactor{}.With("12345678", "", "ok")
	require.JSONEq(t, `{"pin":"[redacted]","text":"[redacted]","ok":1234567}`, string(redactor.JSON([]byte(`{"pin":12345678,"text":"\u00312345678","ok":1234567}`))))
	untouched := `{"b":"\u00e9\n","a":12345679012345678e0}`
	require.Equal(t, untouched, string(redact.Redactor{}.With("secret").JSON([]byte(untouched))))
}

func BenchmarkJSON(b *testing.B) {
	redactor := redact.Redactor{}.With("Bearer sk_test/0123456789abcdefghij", "sk_test/0123456789abcdefghij")
	reply := []byte("[" + strings.Repeat(`{"id":"cus_0123456789","amount":125000,"description":"Tea\nand cups","livemode":false},`, 100) + "null]")
	b.ReportAllocs()
	for b.Loop() {
		redactor.JSON(reply)
	}
}
