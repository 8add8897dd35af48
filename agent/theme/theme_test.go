package theme

import (
	"encoding/json"
	"math"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMergeOverridesKeyByKey(t *testing.T) {
	server, err := Parse([]byte("\uFEFF" + `{"radius": 9, "font": "'IBM Plex Sans', serif", "light": {"accent": "#123", "text": "rgb(1 2 3 / 50%)"}}`))
	require.NoError(t, err)
	chat, err := Parse([]byte(`{"radius": 0, "sidebarWidth": 300, "light": {"accent": "hsl(10, 20%, 30%)"}}`))
	require.NoError(t, err)
	assert.Equal(t, `:root {
  --radius: 0px;
  --radius-large: 0px;
  --sidebar: 300px;
  --font: "IBM Plex Sans", serif, system-ui, sans-serif;
}
@media (prefers-color-scheme: light) { :root {
  --accent: hsl(10, 20%, 30%);
  --text: rgb(1 2 3 / 50%);
} }
`, Merge(server, Theme{}, chat).CSS())
	assert.Equal(t, "#123", server.Light["accent"])
}

func TestBadThemesNameTheKey(t *testing.T) {
	for source, expected := range map[string]string{
		"{\n\"radius\": }": "line 2", ``: "not valid JSON", `[]`: "JSON object", `null`: "JSON object",
		`{"colour": 1}`: `"colour"`, `{"radius": "6px"}`: "radius must be a whole number", `{"sidebarWidth": 5}`: "sidebarWidth must be from",
		`{"dark": {"acent": "#fff"}}`: "dark.acent", `{"light": {"text": "#12345"}}`: "light.text", `{"monoFont": "a;b"}`: "monoFont",
	} {
		_, err := Parse([]byte(source))
		assert.ErrorContains(t, err, expected, source)
	}
}

func TestValuesCannotInjectCSS(t *testing.T) {
	for _, value := range []string{"#fff;}body{display:none", "url(/x)", "#fff\n;", "rgb(1 2 3) url(x)", `a"; b: "c`, `a\`, "</style>", "a/*"} {
		assert.Empty(t, Theme{Name: value, Font: value, MonoFont: value, Light: Palette{"text": value}, Dark: Palette{value: "#fff"}}.CSS(), value)
	}
}

func TestThePagesDeclareEveryProperty(t *testing.T) {
	base, err := os.ReadFile("../../web/ui/static/base.css")
	require.NoError(t, err)
	for _, name := range append([]string{"radius", "radius-large", "sidebar", "font", "mono"}, Colors...) {
		assert.Contains(t, string(base), "--"+name+":")
	}
}

func TestPresetsAreValidAndLegible(t *testing.T) {
	luminance := func(hex string) (sum float64) {
		for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
			level, err := strconv.ParseUint(hex[1+2*i:3+2*i], 16, 8)
			require.NoError(t, err)
			if c := float64(level) / 255; c <= 0.04045 {
				sum += weight * c / 12.92
			} else {
				sum += weight * math.Pow((c+0.055)/1.055, 2.4)
			}
		}
		return sum + 0.05
	}
	backgrounds := []string{"ground", "surface", "raised"}
	for name, preset := range Presets {
		encoded, err := json.Marshal(preset)
		require.NoError(t, err)
		parsed, err := Parse(encoded)
		require.NoError(t, err)
		assert.Equal(t, preset, parsed)
		for _, p := range []Palette{preset.Light, preset.Dark} {
			for foreground, surfaces := range map[string][]string{"text": backgrounds, "muted": backgrounds, "accent": backgrounds, "on-fill": {"accent-fill"}} {
				for _, background := range surfaces {
					a, b := luminance(p[foreground]), luminance(p[background])
					assert.GreaterOrEqual(t, max(a, b)/min(a, b), 4.5, "%s: %s on %s", name, p[foreground], p[background])
				}
			}
		}
	}
}
