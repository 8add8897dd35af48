package records

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"croft/internal/apierror"
	"croft/internal/limits"
)

func TestAQueryOverALimitDoesNotFailOtherQueries(t *testing.T) {
	for name, c := range map[string]struct {
		sql, expectedMessage string
		time                 time.Duration
	}{
		"time":             {"SELECT sum(hash(n)) FROM range(1000000000000) t(n)", "time limit of 1 s", time.Second},
		"no interrupt":     {"SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))", "time limit of 1 s", time.Second},
		"counted memory":   {"SELECT list(n) FROM range(1000000000) t(n)", "memory limit of 400 MB", time.Minute},
		"uncounted string": {"SELECT repeat('x', 3000000000)", "memory limit of 400 MB", time.Minute},
		"uncounted list":   {"SELECT range(400000000)", "memory limit of 400 MB", time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.reopen(Limits{Time: c.time, Memory: 400 * limits.MB})
			otherWorkspace := f.withWorkspace("acme/other")
			running, stop := context.WithCancel(t.Context())
			var otherQueries errgroup.Group
			otherQueries.Go(func() error {
				for count := 1; running.Err() == nil; count++ {
					if _, err := otherWorkspace.tryAppend("s", `[{"a":1}]`, ""); err != nil {
						return err
					}
					result, err := otherWorkspace.tryQuery("SELECT count(*) AS n FROM s, (SELECT sleep_ms(20) AS z) WHERE z IS NULL", "")
					if err != nil {
						return err
					}
					assert.Equal(t, fmt.Sprintf(`[{"n":%d}]`, count), string(result.Rows))
				}
				return nil
			})
			_, err := f.tryQuery(c.sql, "")
			stop()
			require.NoError(t, otherQueries.Wait())
			requireAPIError(t, err, apierror.LimitExceeded, c.expectedMessage)
			assert.Equal(t, `[{"n":1}]`, f.queryRows("SELECT 1 AS n"))
		})
	}
}

func TestACancelledQueryStopsInTheWorker(t *testing.T) {
	f := newFixture(t)
	f.queryRows("SELECT 1")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := f.Query(ctx, f.access, Query{SQL: "SELECT sum(hash(n)) FROM range(1000000000000) t(n)"})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Eventually(t, func() bool { return f.slots.TryAcquire(workerSlots) }, f.limits.Time/2, 5*time.Millisecond)
}

// countOpenDatabases counts the DuckDB files under dir that this process's workers hold.
func countOpenDatabases(t *testing.T, dir string) int {
	workers, err := (&process.Process{Pid: int32(os.Getpid())}).Children()
	require.NoError(t, err)
	openPaths := map[string]bool{} // a database has two descriptors
	for _, worker := range workers {
		files, _ := worker.OpenFiles() // not every system can tell
		for _, file := range files {
			if strings.HasPrefix(file.Path, dir) && strings.HasSuffix(file.Path, ".duckdb") {
				openPaths[file.Path] = true
			}
		}
	}
	return len(openPaths)
}

func TestTheNumberOfOpenDatabasesIsBounded(t *testing.T) {
	f := newFixture(t)
	const workspaces = 11
	for i := range workspaces {
		other := f.withWorkspace(fmt.Sprint("acme/w", i))
		other.append("s", fmt.Sprintf(`[{"a":%d}]`, i))
		other.queryRows("FROM s")
	}
	assert.Equal(t, `[{"a":0}]`, f.withWorkspace("acme/w0").queryRows("FROM s"))
	open := countOpenDatabases(t, f.dir)
	if open == 0 {
		t.Skip("this system does not list open files")
	}
	assert.Less(t, open, workspaces)

	dropped := f.withWorkspace("acme/w0")
	dropped.append("s", `[{"a":1}]`)
	require.NoError(t, f.DropWorkspace(dropped.access.Workspace()))
	assert.Equal(t, open-1, countOpenDatabases(t, f.dir))
	assert.NoDirExists(t, f.resolvePath(dropped.access.Workspace().String()))
	assert.Empty(t, dropped.listStreams())
}
