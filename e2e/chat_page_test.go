package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/internal/browsertest"
)

const chatsURL = canvasURL + "/chats"

// chatPage is the operator's browser on a new chat, with a scripted model.
type chatPage struct {
	*browsertest.Browser
	t      *testing.T
	server *server
	model  *modeltest.Server
}

// openChats starts a server and opens a new chat. It connects a model of that dialect, unless dialect is empty.
func openChats(t *testing.T, dialect string, script func(modeltest.Request) modeltest.Reply) chatPage {
	t.Parallel()
	model, s := modeltest.New(t, script), startServer(t).login()
	if dialect != "" {
		s.adminConnect("ai", "ai", model.Settings(dialect))
	}
	p := chatPage{s.openCanvas(t, apptest.Owner), t, s, model}
	p.Visit(s.url + chatsURL + "/new")
	return p
}

func evaluateScript[T any](p chatPage, format string, args ...any) T {
	p.t.Helper()
	return browsertest.Run(p.Browser, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// waitUntil waits for a JavaScript condition.
func (p chatPage) waitUntil(format string, args ...any) {
	p.t.Helper()
	apptest.WaitUntil(p.t, fmt.Sprintf(format, args...), func() bool { return evaluateScript[bool](p, "Boolean("+format+")", args...) })
}

// pressKeys sends Enter as one event, as a keyboard does. KeyEvent would insert a newline even where a script handles the key.
func (p chatPage) pressKeys(keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	for i, text := range strings.Split(keys, kb.Enter) {
		if i > 0 {
			browsertest.Run(p.Browser, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
				_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: "Enter", Text: kb.Enter, WindowsVirtualKeyCode: 13})
				return err
			}))
		}
		browsertest.Run(p.Browser, chromedp.KeyEvent(text, chromedp.KeyModifiers(modifiers...)))
	}
}

// Type inserts the text at once, because each key takes several calls to the browser. Use pressKeys where key events matter.
func (p chatPage) Type(selector, text string) {
	p.t.Helper()
	browsertest.Run(p.Browser, chromedp.Focus(chromedp.CSS(selector)))
	require.True(p.t, evaluateScript[bool](p, `document.execCommand("selectAll"), document.execCommand("insertText", false, %q)`, text))
}

func (p chatPage) sendMessage(text string) {
	p.t.Helper()
	p.waitUntil(`!composer.ariaBusy`)
	p.Type("#draft", text)
	p.pressKeys(kb.Enter)
}

// waitForReply waits until the conversation contains text and the turn has ended.
func (p chatPage) waitForReply(text string) {
	p.t.Helper()
	p.WaitForText("#messages", text)
	p.waitUntil(`!document.querySelector("[data-busy]")`)
}

func (p chatPage) getDraftText() string { return evaluateScript[string](p, "draft.value") }

func (p chatPage) countElements(selector string) int {
	return evaluateScript[int](p, "document.querySelectorAll(%q).length", selector)
}

func (p chatPage) uploadFiles(selector string, paths ...string) {
	p.t.Helper()
	browsertest.Run(p.Browser, chromedp.SetUploadFiles(chromedp.CSS(selector), paths))
}

// dropFile simulates dropping a file on a pane.
func (p chatPage) dropFile(pane, name, content string) {
	p.t.Helper()
	evaluateScript[bool](p, `(() => {
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([Uint8Array.from(atob(%q), (c) => c.charCodeAt(0))], %q));
		return document.querySelector(%q).dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
	})()`, base64.StdEncoding.EncodeToString([]byte(content)), name, pane)
}

// readClipboard pastes the clipboard over the draft, and returns it.
func (p chatPage) readClipboard() string {
	p.t.Helper()
	evaluateScript[bool](p, `draft.value = "", draft.focus(), true`)
	browsertest.Run(p.Browser, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Commands: []string{"paste"}})
		return err
	}))
	return p.getDraftText()
}

// attachDirectory creates a directory with files, and attaches it to the chat.
func (p chatPage) attachDirectory(files map[string]string) (dir string) {
	p.t.Helper()
	dir = createDirectory(p.t, files)
	p.Click("#open-sources")
	p.WaitForText("#add-folder", "Add folder")
	p.Type("#add-folder input", dir)
	p.pressKeys(kb.Enter)
	p.WaitForText("#open-sources", filepath.Base(dir))
	return dir
}

func createDirectory(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "project")
	require.NoError(t, os.Mkdir(dir, 0o700))
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// readTextFile returns "" for a missing file.
func readTextFile(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(content)
}

func (p chatPage) getPath() string { return strings.TrimPrefix(p.URL(), p.server.url) }
