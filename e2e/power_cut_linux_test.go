package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/powercut"
)

var (
	powerCutCount = flag.Int("power-cuts", 16, "the number of power cuts in TestPowerCutsLoseNothingAcknowledged")
	powerCutSeed  = flag.Uint64("power-cut-seed", 1, "the seed of its operations, disk errors and cuts")
)

func init() { powercut.ExecIfLauncher() }

// simulatedServer is a server whose data directory is on a simulated disk.
type simulatedServer struct {
	*server
	disk   *powercut.Disk
	random *rand.Rand
}

func serveOnSimulatedDisk(t *testing.T) *simulatedServer {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	root := filepath.Join(parent, "disk")
	require.NoError(t, os.Mkdir(root, 0o700))
	s := &simulatedServer{server: newServer(t, filepath.Join(root, "nested", "data")), disk: powercut.NewDisk(root), random: rand.New(rand.NewPCG(*powerCutSeed, 0))}
	s.startProcess = s.disk.Start
	s.start()
	s.login()
	return s
}

// cutPower restarts the server on what the disk holds after a power cut. It returns an error if the server does not start.
func (s *simulatedServer) cutPower(survivalRate float64) error {
	require.NoError(s.t, s.disk.CutPower(s.random, survivalRate))
	s.kill()
	s.disk.SetPolicy(nil)
	s.launchProcess()
	apptest.WaitUntil(s.t, "the server to start or exit", func() bool { return len(s.exited) > 0 || strings.Contains(s.stderr.String(), "Croft is running") })
	if len(s.exited) > 0 {
		return fmt.Errorf("the server did not start: %s", s.stderr)
	}
	return nil
}

// tryPost returns an error, and does not fail the test, if the request fails or its status is not 2xx.
func (s *server) tryPost(ctx context.Context, url string, body []byte) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	request.Close = true
	request.Header = http.Header{"Authorization": {"Bearer " + s.key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("status %d: %s", response.StatusCode, reply)
	}
	return gjson.ParseBytes(reply), err
}

// tryRPC is tryPost for an MCP request.
func (s *server) tryRPC(ctx context.Context, method string, params apptest.Args) (gjson.Result, error) {
	body, err := json.Marshal(apptest.Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err != nil {
		return gjson.Result{}, err
	}
	reply, err := s.tryPost(ctx, s.url+"/mcp", body)
	if err == nil && (reply.Get("error").Exists() || reply.Get("result.isError").Bool()) {
		err = errors.New(reply.Raw)
	}
	return reply.Get("result"), err
}

func (s *server) tryTool(ctx context.Context, tool string, args apptest.Args) (gjson.Result, error) {
	args["scope"] = apptest.Scope
	result, err := s.tryRPC(ctx, "tools/call", apptest.Args{"name": tool, "arguments": args})
	return result.Get("structuredContent"), err
}

func (s *server) tryResource(ctx context.Context, path string) (string, error) {
	result, err := s.tryRPC(ctx, "resources/read", apptest.Args{"uri": "croft://" + apptest.Scope + path})
	return result.Get("contents.0.text").Str, err
}

// storageWorkload writes to every store, and records the ids of the acknowledged writes of each kind.
type storageWorkload struct {
	*simulatedServer
	webhookURL   string
	lastID       int
	acknowledged map[string][]int
}

func newStorageWorkload(t *testing.T) *storageWorkload {
	w := &storageWorkload{simulatedServer: serveOnSimulatedDisk(t), acknowledged: map[string][]int{}}
	w.webhookURL = w.Write("flow", `triggers: [{webhook: true}]`, `await ctx.sleep(1); await ctx.records.append("marks", [{id: input.id}]);`).Get("triggers.0.url").Str
	w.Call("records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"id": 0, "text": ""}}})
	return w
}

func formatContent(id int) string { return strings.Repeat(fmt.Sprint(id, "-"), 1+id*37%2000) }

var workloadOperations = []string{"document", "document", "file", "file", "append", "append", "import", "run", "run", "query", "query", "maintenance"}

func (w *storageWorkload) performOperation(ctx context.Context, kind string) (err error) {
	w.lastID++
	id, content := w.lastID, formatContent(w.lastID)
	switch kind {
	case "document":
		_, err = w.tryTool(ctx, "data_put", apptest.Args{"name": fmt.Sprint(id), "value": content})
	case "file":
		_, err = w.tryTool(ctx, "file_put", apptest.Args{"name": fmt.Sprint(id, ".txt"), "text": content})
	case "append":
		_, err = w.tryTool(ctx, "records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"id": id, "text": content}}})
	case "import":
		_, err = w.tryPost(ctx, w.url+"/api/records/"+apptest.Scope+"/marks?format=jsonl", fmt.Appendf(nil, `{"id": %d}`, id))
	case "run":
		_, err = w.tryPost(ctx, w.webhookURL, fmt.Appendf(nil, `{"id": %d}`, id))
	case "query": // which applies the journal to DuckDB
		_, err = w.tryTool(ctx, "records_query", apptest.Args{"sql": "SELECT count(*) FROM marks"})
	case "maintenance": // a backup makes DuckDB checkpoint, and a compaction replaces croft.db
		command := exec.CommandContext(ctx, binary, [][]string{{"backup", "-"}, {"admin", "compact"}}[id%2]...)
		command.Env = w.newCommand().Env
		err = command.Run()
	}
	if err == nil {
		w.acknowledged[kind] = append(w.acknowledged[kind], id)
	}
	return err
}

// runUntilPowerCut performs random operations until the disk has had a random number of syncs.
// Before that, each write or sync fails with probability errorRate.
func (w *storageWorkload) runUntilPowerCut(errorRate float64) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	var mu sync.Mutex
	serverLog := w.stderr
	diskRandom, operationRandom := rand.New(rand.NewPCG(w.random.Uint64(), 0)), rand.New(rand.NewPCG(w.random.Uint64(), 0))
	remainingSyncs := 1 + w.random.IntN(200)
	w.disk.SetPolicy(func(operation powercut.Operation) powercut.Action {
		mu.Lock()
		defer mu.Unlock()
		rate := errorRate / 10 // there are about ten writes for each sync
		if operation.IsSync {
			remainingSyncs, rate = remainingSyncs-1, errorRate
		}
		if remainingSyncs <= 0 {
			cancel()
			fmt.Fprintf(serverLog, "disk: blocked %+v\n", operation)
			return powercut.Block
		}
		if diskRandom.Float64() < rate {
			fmt.Fprintf(serverLog, "disk: failed %+v\n", operation)
			return powercut.Fail
		}
		return powercut.Perform
	})
	for ctx.Err() == nil {
		kind := workloadOperations[operationRandom.IntN(len(workloadOperations))]
		if err := w.performOperation(ctx, kind); errorRate == 0 && ctx.Err() == nil {
			require.NoError(w.t, err, kind)
		}
	}
}

// verifyAcknowledged returns an error for each acknowledged write that is missing or changed, and each row that is repeated.
func (w *storageWorkload) verifyAcknowledged() (err error) {
	ctx := w.t.Context()
	for kind, pathFormat := range map[string]string{"document": "/data/%d", "file": "/files/%d.txt"} {
		for _, id := range w.acknowledged[kind] {
			text, readErr := w.tryResource(ctx, fmt.Sprintf(pathFormat, id))
			if kind == "document" {
				text = gjson.Get(text, "value").Str
			}
			if text != formatContent(id) {
				err = errors.Join(err, fmt.Errorf("%s %d is %.40q", kind, id, text), readErr)
			}
		}
	}
	apptest.WaitUntil(w.t, "the runs to end", func() bool {
		runs, _ := w.tryResource(ctx, "/runs")
		return !strings.Contains(runs, `"queued"`) && !strings.Contains(runs, `"running"`) && !strings.Contains(runs, `"sleeping"`)
	})
	result, queryErr := w.tryTool(ctx, "records_query", apptest.Args{"sql": "SELECT string_agg(id::text, ',') AS ids FROM marks"})
	if queryErr != nil {
		return errors.Join(err, queryErr)
	}
	rowCounts := map[string]int{}
	for id := range strings.SplitSeq(result.Get("rows.0.ids").Str, ",") {
		if rowCounts[id]++; rowCounts[id] == 2 {
			err = errors.Join(err, fmt.Errorf("row %s is repeated", id))
		}
	}
	for _, kind := range []string{"append", "import", "run"} {
		for _, id := range w.acknowledged[kind] {
			if rowCounts[fmt.Sprint(id)] == 0 {
				err = errors.Join(err, fmt.Errorf("the row of %s %d is missing", kind, id))
			}
		}
	}
	return err
}

// prepareCheckpoint leaves a row in DuckDB's write-ahead log and kills the workers, so that the next query begins with a checkpoint.
func (w *storageWorkload) prepareCheckpoint() {
	require.NoError(w.t, errors.Join(w.performOperation(w.t.Context(), "append"), w.verifyAcknowledged()))
	for _, worker := range w.listWorkers() {
		require.NoError(w.t, worker.Kill())
	}
}

func TestPowerCutsLoseNothingAcknowledged(t *testing.T) {
	w := newStorageWorkload(t)
	for index := range *powerCutCount {
		survivalRate, errorRate := []float64{0, 0.6}[index%2], []float64{0, 0.05}[index/2%2]
		w.runUntilPowerCut(errorRate)
		previousLog := w.stderr.String()
		require.NoError(t, w.cutPower(survivalRate), "cut %d, after:\n%s", index, previousLog)
		require.NoError(t, w.verifyAcknowledged(), "cut %d, after:\n%s", index, previousLog)
	}
	for _, kind := range workloadOperations {
		require.NotEmpty(t, w.acknowledged[kind], kind)
	}
	t.Logf("%d operations, %d power cuts", w.lastID, *powerCutCount)
}

func TestPowerCutsDetectEachStoreWithoutSyncs(t *testing.T) {
	for _, store := range []string{"croft.db", "files", "records"} {
		t.Run(store, func(t *testing.T) {
			w := newStorageWorkload(t)
			require.NoError(t, w.cutPower(0))
			w.disk.SetPolicy(func(operation powercut.Operation) powercut.Action {
				if strings.Contains(operation.Path, "data/"+store) {
					return powercut.Ignore
				}
				return powercut.Perform
			})
			for _, kind := range []string{"document", "file", "import"} {
				require.NoError(t, w.performOperation(t.Context(), kind))
			}
			require.NoError(t, w.verifyAcknowledged())
			err := w.cutPower(0)
			if err == nil {
				err = w.verifyAcknowledged()
			}
			require.Error(t, err)
			t.Log(err)
		})
	}
}

// The sync of a checkpoint's header fails, so that the header is in the page cache and not on the disk.
func TestAFailedDuckDBHeaderSyncLosesNoRows(t *testing.T) {
	const headersSize = 3 * 4096
	w := newStorageWorkload(t)
	w.prepareCheckpoint()
	var isHeaderDirty, hasFailed atomic.Bool
	w.disk.SetPolicy(func(operation powercut.Operation) powercut.Action {
		switch {
		case !strings.HasSuffix(operation.Path, ".duckdb"):
		case !operation.IsSync:
			isHeaderDirty.Store(operation.Offset > 0 && operation.Offset < headersSize)
		case isHeaderDirty.Load() && !hasFailed.Swap(true):
			return powercut.Fail
		}
		return powercut.Perform
	})
	require.NoError(t, errors.Join(w.performOperation(t.Context(), "append"), w.verifyAcknowledged()))
	require.True(t, hasFailed.Load())
	require.NoError(t, w.cutPower(0))
	require.NoError(t, w.verifyAcknowledged())
}

func TestAPowerCutThatTearsADuckDBCheckpointLosesNoRows(t *testing.T) {
	w := newStorageWorkload(t)
	for range 6 {
		w.prepareCheckpoint()
		ctx, cancel := context.WithCancel(t.Context())
		var hasWrittenBlock atomic.Bool
		w.disk.SetPolicy(func(operation powercut.Operation) powercut.Action {
			switch {
			case !strings.HasSuffix(operation.Path, ".duckdb"):
			case operation.Length >= 64<<10:
				hasWrittenBlock.Store(true)
			case operation.IsSync && hasWrittenBlock.Load():
				cancel()
				return powercut.Block
			}
			return powercut.Perform
		})
		require.ErrorIs(t, w.performOperation(ctx, "query"), context.Canceled)
		cancel()
		require.NoError(t, w.cutPower(0.5))
		require.NoError(t, w.verifyAcknowledged())
	}
}
