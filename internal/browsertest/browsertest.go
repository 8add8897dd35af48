// Package browsertest drives a real Chromium for tests. Only tests may import it.
package browsertest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	actionTimeout = time.Minute
	wideWidth     = 1440
)

// Browser is one tab. A step that fails ends the test. Selectors are CSS.
type Browser struct {
	t   testing.TB
	ctx context.Context

	mu            sync.Mutex
	errorMessages []string
}

// FindChromium returns the Chromium in CROFT_CHROMIUM or on the PATH. Without one it
// skips the test, or fails it if CI is set.
func FindChromium(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("CROFT_CHROMIUM"), "chromium"))
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("this test needs Chromium: put chromium on the PATH, or set CROFT_CHROMIUM (%v)", err)
	}
	return path
}

// Open starts a browser that ends with the test. The test fails if a script
// throws, or if the content security policy blocks anything.
func Open(t testing.TB) *Browser {
	t.Helper()
	b := &Browser{t: t}
	// Chromium's sandbox does not start in most containers, and these pages are our own.
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(FindChromium(t)), chromedp.NoSandbox)
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator, chromedp.WithListener(b.recordEvent))
	t.Cleanup(func() {
		stop()
		stopAllocator()
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, b.errorMessages, "the browser reported errors")
	})
	b.ctx = ctx
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(wideWidth, 800)))
	return b
}

func (b *Browser) recordEvent(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.errorMessages = append(b.errorMessages, event.ExceptionDetails.Text)
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			b.errorMessages = append(b.errorMessages, event.Entry.Text)
		}
	}
}

// Run performs any chromedp action.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, actionTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

// Visit loads a page.
func (b *Browser) Visit(url string) {
	b.t.Helper()
	Run(b, chromedp.Navigate(url))
}

// Reload loads the page again.
func (b *Browser) Reload() {
	b.t.Helper()
	Run(b, chromedp.Reload())
}

// Type replaces the text of a field.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	Run(b, chromedp.Focus(chromedp.CSS(selector)))
	Run(b, chromedp.Evaluate[bool](`document.execCommand("selectAll")`))
	Run(b, chromedp.KeyEvent(text))
}

// Click clicks something that stays on the page.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	Run(b, chromedp.Click(chromedp.CSS(selector)))
}

// Follow clicks a link or a submit button, and waits for the page that it leads to.
func (b *Browser) Follow(selector string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, actionTimeout)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	require.NoError(b.t, err, "following %s", selector)
}

// Text returns the visible text of an element.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Run(b, chromedp.Text(chromedp.CSS(selector)))
}

// URL returns the address of the page.
func (b *Browser) URL() string {
	b.t.Helper()
	return Run(b, chromedp.Location())
}

// WaitForText waits, with no reload, until an element's visible text holds the given text.
func (b *Browser) WaitForText(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.innerText.includes(%q))`, selector, text)
	for deadline := time.Now().Add(actionTimeout); !Run(b, chromedp.Evaluate[bool](script)); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never showed %q. The page reads:\n%s", selector, text, b.Text("body"))
		}
	}
}
