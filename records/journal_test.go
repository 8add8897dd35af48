package records

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/seeded"
	"croft/kv"
)

func (f *fixture) isJournalEmpty() bool {
	waiting, err := kv.Read(f.db, func(tx *kv.Tx) (bool, error) { return journal.HasPrefix(tx, nil), nil })
	return err == nil && !waiting
}

func TestPendingEntriesAreAppliedAndTrimmedAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.append("s", `[{"a":1}]`)
	f.queryRows("FROM s") // applied, but still in the journal
	f.append("s", `[{"a":2}]`)
	_, err := f.importContent("s", "csv", "a\n3\n")
	require.NoError(t, err)
	f.reopen(f.limits)
	require.False(t, f.isJournalEmpty())
	require.Eventually(t, func() bool {
		f.clock.Advance(applyDelay)
		return f.isJournalEmpty()
	}, time.Minute, 5*time.Millisecond)
	f.reopen(f.limits)
	assert.Equal(t, `[{"a":1},{"a":2},{"a":3}]`, f.queryRows("FROM s"))

	f.Close()
	require.NoError(t, os.RemoveAll(f.resolvePath(f.access.Workspace().String())))
	f.reopen(f.limits)
	_, err = f.tryQuery("SELECT 1", "")
	assert.ErrorContains(t, err, missingFileReason, "a lost file must not pass for an empty one")
}

var (
	unusualNames = []string{"a", "A", "", " ", "é", "É", `"`, "'", "a.b", "select", "x\x00y", "\uffff61", "v0", "s1", "rowid", "_appended_at", "日本"}

	anyTime = rapid.Custom(func(t *rapid.T) time.Time {
		micros := rapid.Int64Range(-5e16, 2e17).Draw(t, "micros")
		return time.UnixMicro(micros).In(time.FixedZone("", 1800*rapid.IntRange(-2, 2).Draw(t, "zone")))
	})
	integers   = rapid.Map(rapid.Int32(), func(n int32) any { return json.Number(fmt.Sprint(n)) })
	doubles    = rapid.Map(rapid.Float64Range(-1e300, 1e300), func(n float64) any { return json.Number(fmt.Sprint(n)) })
	decimals   = rapid.Map(rapid.StringMatching(`-?(0|[1-9]\d{0,12})\.\d{1,9}`), func(s string) any { return json.Number(s) })
	huge       = rapid.Map(rapid.StringMatching(`-?[1-9]\d{14,20}`), func(s string) any { return json.Number(s) })
	dates      = rapid.Map(anyTime, func(at time.Time) any { return at.Format(time.DateOnly) })
	timestamps = rapid.Map(anyTime, func(at time.Time) any { return at.Format(time.RFC3339Nano) })
	jsTimes    = rapid.Map(anyTime, func(at time.Time) any { return at.UTC().Format("2006-01-02T15:04:05.000Z") })
	// Each column draws from one group of generators, so that it passes through each type before it becomes text.
	generatorGroups = [][]*rapid.Generator[any]{
		{integers, decimals, doubles, rapid.String().AsAny()},
		{dates, jsTimes, timestamps, rapid.Bool().AsAny()},
		{rapid.Just[any](nil), integers, huge, decimals},
		{rapid.Bool().AsAny(), rapid.Just[any](nil), integers, rapid.String().AsAny()},
	}
)

func drawRows(t *rapid.T, round int) (list []map[string]any) {
	for range rapid.IntRange(1, 5).Draw(t, "rows") {
		row := map[string]any{}
		for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom(unusualNames), strings.ToLower).Draw(t, "names") {
			generators := generatorGroups[len(name)%len(generatorGroups)]
			row[name] = rapid.OneOf(generators[:min(round+1, len(generators))]...).Draw(t, "value")
		}
		list = append(list, row)
	}
	return list
}

// isValueIntact reports whether a value reads back unchanged from a column of this type.
func isValueIntact(appended, read any, sqlType string) bool {
	before, after := fmt.Sprint(appended), fmt.Sprint(read)
	switch {
	case appended == nil || read == nil:
		return appended == read
	case sqlType == "DOUBLE":
		a, _ := strconv.ParseFloat(before, 64)
		b, _ := strconv.ParseFloat(after, 64)
		return a == b
	case sqlType == "TIMESTAMPTZ":
		if len(before) == len(time.DateOnly) {
			before += "T00:00:00Z"
		}
		a, err := time.Parse(time.RFC3339, before)
		return err == nil && a.UTC().Format(time.RFC3339Nano) == after
	}
	return before == after
}

func TestRowsReadBackIntactThroughKills(t *testing.T) {
	f := newFixture(t)
	streams := 0
	seeded.Check(t, 8, func(t *rapid.T) {
		streams++
		stream := fmt.Sprint("s", streams)
		var appended []map[string]any
		for round := range rapid.IntRange(3, 6).Draw(t, "rounds") {
			list := drawRows(t, round)
			text, err := json.Marshal(list)
			require.NoError(t, err)
			f.appendWidening(stream, string(text))
			appended = append(appended, list...)

			var killing sync.WaitGroup
			switch rapid.SampledFrom([]string{"read", "kill", "reopen", "trim", "nothing"}).Draw(t, "then") {
			case "kill": // somewhere in the apply that the query is about to start
				delay := time.Duration(rapid.IntRange(0, 20_000).Draw(t, "microseconds")) * time.Microsecond
				killing.Go(func() { <-time.After(delay); f.killWorker() })
			case "reopen":
				f.reopen(f.limits)
			case "trim":
				f.clock.Advance(applyDelay)
			case "nothing":
				continue
			}
			result, err := f.tryQuery("FROM "+stream, "")
			killing.Wait()
			require.NoError(t, err)
			requireIntact(t, appended, result)
		}
	})
}

func requireIntact(t *rapid.T, appended []map[string]any, result Result) {
	var read []map[string]any
	decoder := json.NewDecoder(strings.NewReader(string(result.Rows)))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&read))
	require.Len(t, read, len(appended))
	positions := map[string]int{}
	for i, column := range result.Columns {
		positions[strings.ToLower(column)] = i
	}
	for i, row := range appended {
		for name, value := range row {
			position, found := positions[strings.ToLower(name)]
			require.True(t, found, "column %q", name)
			column := result.Columns[position]
			require.True(t, isValueIntact(value, read[i][column], result.Types[position]), "%q: %v became %v", name, value, read[i][column])
			delete(read[i], column)
		}
		for column, value := range read[i] {
			if len(result.Columns) > 1 || column != "_appended_at" { // all that a stream of empty rows has
				require.Nil(t, value, "%q", column)
			}
		}
	}
}
