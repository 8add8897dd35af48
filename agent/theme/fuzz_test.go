package theme

import (
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func FuzzThemeStaysAStyleSheet(f *testing.F) {
	for _, seed := range []string{`{"light": {"accent": "#2560b0"}, "dark": {"text": "rgb(1 2 3 / 50%)"}, "radius": 4}`, `{"font": "A B, serif", "monoFont": "x;}</style>"}`, "{\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		theme, err := Parse(data)
		require.True(t, err == nil || apierror.GetCode(err) != "", "%v", err)
		require.NotRegexp(t, `[<\\]|url\(|@import|/\*`, theme.CSS())
	})
}
