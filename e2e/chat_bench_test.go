package e2e

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/internal/browsertest"
)

// importLongChat imports questions, and answers that each have code and a tool call. It returns the chat's URL.
func importLongChat(t testing.TB, author pageClient, messages int) string {
	answer := strings.Repeat("Here is **what I found** in `main.go`, and why it matters to the rest of the program. ", 6) +
		"\n\n```go\n" + strings.Repeat("if err := run(ctx, \"step\", 42); err != nil { return err } // once\n", 12) + "```\n"
	call := apptest.Args{"tool": "read_file", "input": apptest.Args{"path": "main.go"}, "state": "done", "title": "Read main.go", "result": "package main"}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("archive", "chat.zip")
	archive := zip.NewWriter(file)
	about, _ := archive.Create("chat.json")
	fmt.Fprintf(about, `{"croft_chat": 1, "title": "A long chat", "messages": %d}`, messages)
	lines, _ := archive.Create("messages.jsonl")
	for n := 1; n < messages; n += 2 {
		require.NoError(t, json.NewEncoder(lines).Encode(apptest.Args{"role": "user", "turn": n, "text": fmt.Sprint("Question ", n)}))
		require.NoError(t, json.NewEncoder(lines).Encode(apptest.Args{"role": "assistant", "turn": n, "text": answer, "calls": []any{call}}))
	}
	require.NoError(t, archive.Close())
	require.NoError(t, form.Close())
	page := author.readResponse(author.client.Post(author.url+chatsURL+"/import", form.FormDataContentType(), &body))
	require.Contains(t, page.text, fmt.Sprint("Question ", messages-1))
	return page.Request.URL.String()
}

// reportMedian reports the median and p90, and fails the benchmark if the median exceeds budget.
func reportMedian(b *testing.B, times []time.Duration, budget time.Duration) {
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*9/10].Seconds()*1000, "p90-ms")
	b.ReportMetric(0, "ns/op")
	if times[len(times)/2] > budget {
		b.Errorf("the median is %v, and the budget %v", times[len(times)/2], budget)
	}
}

func BenchmarkOpenAChatOf2000Messages(b *testing.B) {
	const budget = 200 * time.Millisecond
	s := startServer(b).login()
	author := s.newPageClient(apptest.Owner)
	chat := importLongChat(b, author, 2000)
	b.Run("served", func(b *testing.B) {
		var times []time.Duration
		for b.Loop() {
			startedAt := time.Now()
			require.Equal(b, http.StatusOK, author.get(chat).StatusCode)
			times = append(times, time.Since(startedAt))
		}
		reportMedian(b, times, budget)
	})
	b.Run("in Chromium", func(b *testing.B) {
		browser := browsertest.Open(b)
		browser.Visit(s.createSignInLink(apptest.Owner))
		browser.Follow("button.primary")
		var times []time.Duration
		for b.Loop() { // until its scripts have run and scrolled to the end
			browser.Visit(chat)
			ready := browsertest.Run(browser, chromedp.Evaluate[float64](`performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd`))
			times = append(times, time.Duration(ready*float64(time.Millisecond)))
		}
		reportMedian(b, times, budget)
	})
}

// BenchmarkFirstStreamedToken measures the time from a message's POST to the first reply text on the event stream. The model
// responds instantly.
func BenchmarkFirstStreamedToken(b *testing.B) {
	model := modeltest.New(b, func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "Token", Hold: make(chan struct{})}
	})
	s := startServer(b).login()
	s.adminConnect("ai", "ai", model.Settings("anthropic"))
	author := s.newPageClient(apptest.Owner)
	chat := author.post(chatsURL+"/new", "text", "Hello").Request.URL.String()
	author.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	stream, err := author.client.Get(chat + "/live")
	require.NoError(b, err)
	defer stream.Body.Close()
	events := bufio.NewReader(stream.Body)
	await := func(texts ...string) {
		for line := ""; slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }); {
			line, err = events.ReadString('\n')
			require.NoError(b, err)
		}
	}
	await(`id=\"partial\"`, "<p>Token")
	var times []time.Duration
	for b.Loop() {
		author.post(chat + "/stop")
		await("Try again")
		startedAt := time.Now()
		author.post(chat, "text", "Again")
		await(`id=\"partial\"`, "<p>Token")
		times = append(times, time.Since(startedAt))
	}
	reportMedian(b, times, 20*time.Millisecond)
}
