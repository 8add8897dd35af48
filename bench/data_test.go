//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/assets/artifact"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/records"
)

func buildSalesRows(count int) json.RawMessage {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":%d,"item":"item-%d","qty":%d,"total":%d.25,"date":"2026-03-%02d"}`, i, i%1000, i%7, i%500, i%28+1)
	}
	return json.RawMessage("[" + strings.Join(rows, ",") + "]")
}

// listOwnProcesses lists the /proc directories of this process and its workers.
func listOwnProcesses() []string {
	dirs := []string{"/proc/self"}
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			dirs = append(dirs, "/proc/"+child)
		}
	}
	return dirs
}

// getCPUSeconds returns the CPU time of the server, its workers and the client, which other load barely affects.
func getCPUSeconds() (seconds float64) {
	for _, dir := range listOwnProcesses() {
		threads, _ := filepath.Glob(dir + "/task/*/schedstat")
		for _, thread := range threads {
			var running time.Duration
			stat, _ := os.ReadFile(thread)
			_, _ = fmt.Sscan(string(stat), &running) // a thread that has ended counts for nothing
			seconds += running.Seconds()
		}
	}
	return seconds
}

// runTimedLoop benchmarks work, and also reports its CPU time.
func runTimedLoop(b *testing.B, work func()) {
	work()
	before := getCPUSeconds()
	for b.Loop() {
		work()
	}
	b.ReportMetric((getCPUSeconds()-before)*1000/float64(b.N), "cpu-ms/op")
}

// BenchmarkAppendThroughMCP posts an encoded request, so that it counts no client's work, until a query sees every row.
func BenchmarkAppendThroughMCP(b *testing.B) {
	const batch = 10_000
	s := apptest.New(b, useRealClock)
	request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"records_append","arguments":{"scope":%q,"stream":"sales","rows":%s}}}`,
		apptest.Scope, buildSalesRows(batch))
	s.Call("records_query", apptest.Args{"sql": "SELECT 1"})
	before := getCPUSeconds()
	b.ResetTimer()
	for range b.N {
		apptest.Post(b, s.URL+"/mcp", request, "Authorization", "Bearer "+s.APIKey, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	}
	require.EqualValues(b, b.N*batch, s.Call("records_query", apptest.Args{"sql": "SELECT count(*) AS n FROM sales"}).Get("rows.0.n").Int())
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "rows/s")
	b.ReportMetric(float64(b.N*batch)/(getCPUSeconds()-before), "rows/cpu-s")
}

func appendTo(s *apptest.Server, access account.Access, batch *records.Batch) error {
	_, err := kv.Write(s.DB, func(tx *kv.Tx) (records.Appended, error) { return s.Records.Append(tx, access, batch, "") })
	return err
}

// BenchmarkGroupByThroughMCP has the rows and query of BenchmarkGroupBy10Million in records, which times DuckDB alone.
func BenchmarkGroupByThroughMCP(b *testing.B) {
	s := apptest.New(b, useRealClock)
	batch, err := records.NewBatch("sales", buildSalesRows(100_000))
	require.NoError(b, err)
	for range 100 {
		require.NoError(b, appendTo(s, s.Access, batch))
	}
	runTimedLoop(b, func() {
		s.Call("records_query", apptest.Args{"sql": "SELECT item, sum(total)::VARCHAR, count(*)::VARCHAR FROM sales GROUP BY item"})
	})
}

func BenchmarkSmallQueryThroughMCP(b *testing.B) {
	s := apptest.New(b, useRealClock)
	s.Call("records_append", apptest.Args{"stream": "sales", "rows": buildSalesRows(10)})
	runTimedLoop(b, func() {
		s.Call("records_query", apptest.Args{"sql": "SELECT item, sum(total) FROM sales WHERE date >= ? GROUP BY item", "params": []string{"2026-03-01"}})
	})
}

// BenchmarkUpload100MB reports all that is allocated, which bounds the extra memory.
func BenchmarkUpload100MB(b *testing.B) {
	s := apptest.New(b, useRealClock)
	b.ReportAllocs()
	for b.Loop() {
		url := s.Call("file_put", apptest.Args{"name": "big", "upload": true}).Get("upload_url").Str
		response, err := http.Post(url, "", io.LimitReader(rand.NewChaCha8([32]byte{}), limits.File))
		require.NoError(b, err)
		require.NoError(b, response.Body.Close())
		require.Equal(b, http.StatusOK, response.StatusCode)
	}
}

func BenchmarkSearch10000Artifacts(b *testing.B) {
	s := apptest.New(b, useRealClock)
	runInParallel(b, 10_000, func(i int) error {
		vocabulary := rand.NewZipf(rand.New(rand.NewPCG(1, uint64(i))), 1.1, 5, 20_000)
		var html strings.Builder
		for range 150 {
			fmt.Fprintf(&html, "<p>%x", (vocabulary.Uint64()+1)*2654435761%(1<<24))
		}
		_, err := s.Artifacts.Create(b.Context(), s.Access, artifact.Change{Title: new(fmt.Sprint("Sales report ", i)), HTML: new(html.String())})
		return err
	})
	before := getCPUSeconds()
	s.Read("/search?q=sales")
	build := getCPUSeconds() - before
	for _, query := range []string{"9999", "sales+rep", "3779b1"} { // in one page, in every title, and in nearly every text
		b.Run(query, func(b *testing.B) {
			runTimedLoop(b, func() { require.NotEmpty(b, s.Read("/search?q="+query).Get("hits").Array()) })
			b.ReportMetric(build, "build-cpu-s")
		})
	}
	b.Run("after a write", func(b *testing.B) {
		runTimedLoop(b, func() {
			s.Call("artifact_create", apptest.Args{"title": "Fresh", "html": "new"})
			require.NotEmpty(b, s.Read("/search?q=fresh").Get("hits").Array())
		})
	})
}

// BenchmarkThousandWorkspaces is one large job: run it with -benchtime 1x.
func BenchmarkThousandWorkspaces(b *testing.B) {
	s := apptest.New(b, useRealClock)
	batch, err := records.NewBatch("sales", buildSalesRows(10))
	require.NoError(b, err)
	for i := range 1000 {
		access, err := s.Accounts.AdminAccess(apptest.Owner, fmt.Sprint("acme/w", i))
		require.NoError(b, err)
		require.NoError(b, appendTo(s, access, batch))
		_, err = s.Records.Query(b.Context(), access, records.BuildSelectAll("sales"))
		require.NoError(b, err)
		_, err = s.Search.Search(b.Context(), access, "sales")
		require.NoError(b, err)
	}
	open := map[string]float64{}
	for _, dir := range listOwnProcesses() {
		descriptors, _ := filepath.Glob(dir + "/fd/*")
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			open[filepath.Ext(target)]++
		}
	}
	b.ReportMetric(open[".duckdb"], "open-databases")
	b.ReportMetric(open[".bolt"], "open-indexes")
	b.ReportMetric(float64(goruntime.NumGoroutine()), "goroutines")
}
