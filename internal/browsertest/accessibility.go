package browsertest

import (
	"os"
	"path/filepath"
	goruntime "runtime"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const phoneWidth = 375

var axeSource = sync.OnceValues(func() ([]byte, error) {
	_, here, _, _ := goruntime.Caller(0)
	return os.ReadFile(filepath.Join(filepath.Dir(here), "../../node_modules/axe-core/axe.min.js"))
})

const axeRun = `axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) => violations
	.filter(({impact}) => impact === "serious" || impact === "critical")
	.map(({id, nodes}) => id + " at " + nodes[0].target + ": " + nodes[0].failureSummary).join("\n"))`

// CheckAccessibility fails the test if the page scrolls horizontally at phone width, or if axe-core finds a serious
// violation. It checks phone width in the dark theme, and a wide window in the light theme. If CROFT_SCREENSHOTS names a
// directory, it also saves screenshots there in both sizes and themes.
func (b *Browser) CheckAccessibility(name string) {
	b.t.Helper()
	Run(b, chromedp.EmulateViewport(phoneWidth, 700))
	assert.LessOrEqual(b.t, Run(b, chromedp.Evaluate[int]("document.documentElement.scrollWidth")), phoneWidth, "%s is too wide for a phone", name)
	b.saveScreenshots(name + "-phone")
	b.runAxe(name, "dark")
	Run(b, chromedp.EmulateViewport(wideWidth, 800))
	Run(b, chromedp.EmulateViewport(wideWidth, Run(b, chromedp.Evaluate[int64]("document.documentElement.scrollHeight")))) // the sidebar is as tall as the window
	b.saveScreenshots(name + "-wide")
	Run(b, chromedp.EmulateViewport(wideWidth, 800))
	b.runAxe(name, "light")
}

func (b *Browser) setTheme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	require.NoError(b.t, err)
}

func (b *Browser) runAxe(name, scheme string) {
	b.t.Helper()
	b.setTheme(scheme)
	source, err := axeSource()
	if err != nil && os.Getenv("CI") == "" {
		b.t.Logf("%s was not checked with axe-core, which make test installs: %v", name, err)
		return
	}
	require.NoError(b.t, err)
	if !Run(b, chromedp.Evaluate[bool](`"axe" in window`)) {
		Run(b, chromedp.Evaluate[bool](string(source)+"\n;true"))
	}
	awaited := func(params *runtime.EvaluateParams) { params.AwaitPromise = new(true) }
	assert.Empty(b.t, Run(b, chromedp.Evaluate[string](axeRun, awaited)), "%s, in the %s theme", name, scheme)
}

func (b *Browser) saveScreenshots(name string) {
	b.t.Helper()
	outputDirectory := os.Getenv("CROFT_SCREENSHOTS")
	if outputDirectory == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.setTheme(scheme)
		const png = 100 // any lower quality means JPEG
		require.NoError(b.t, os.WriteFile(filepath.Join(outputDirectory, name+"-"+scheme+".png"), Run(b, chromedp.FullScreenshot(png)), 0o600))
	}
}
