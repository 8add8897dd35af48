package engine_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/app/apptest"
	"croft/internal/instant"
	"croft/internal/seeded"
	"croft/kv"
	"croft/runtime/store"
)

// generator writes random workflows that have one right outcome: each branch
// starts with a sleep, and no two chains of sleeps end together.
type generator struct {
	t             *rapid.T
	sleeps, nodes int
}

func (g *generator) sleep() string {
	g.sleeps++
	return fmt.Sprintf("nap(%d)", rapid.IntRange(0, 3).Draw(g.t, "length")<<26+1<<g.sleeps)
}

// expression is a promise of a value.
func (g *generator) expression(depth int) string {
	g.nodes++
	kinds := []string{"step", "throw", "write", "burst", "random", "badSQL"}
	if depth > 0 && g.sleeps < 12 {
		kinds = []string{"step", "sleep", "sequence", "sequence", "all", "race", "any", "allSettled", "catch"}
	}
	switch kind := rapid.SampledFrom(kinds).Draw(g.t, "kind"); kind {
	case "step":
		return fmt.Sprintf(`ctx.step("s", () => new Map([[%d, new Date(5)]])).then((m) => [...m])`, g.nodes)
	case "throw":
		return fmt.Sprintf(`ctx.step("t", () => { throw new RangeError("e%d") })`, g.nodes)
	case "write":
		return `ctx.data.increment(ctx.run.id)`
	case "burst":
		return `Promise.all([ctx.step("a", () => 1), ctx.data.increment(ctx.run.id, 100), ctx.step("b", () => 2).then(() => ctx.step("c", () => 3))])`
	case "random": // which a replay checks, since it is an argument
		return `ctx.step("r", () => Math.random()).then((r) => ctx.data.put(ctx.run.id + "r", [r, Math.random(), crypto.randomUUID()])).then(() => 0)`
	case "badSQL":
		return `ctx.records.append("Bad Name", [{a: 1}])`
	case "sleep":
		return g.sleep()
	case "catch":
		return g.expression(depth-1) + `.catch(describe)`
	case "sequence":
		return fmt.Sprintf("(async () => [await %s, await %s.catch(describe), await %s])()", g.expression(depth-1), g.expression(depth-1), g.expression(depth-1))
	default:
		branches := make([]string, rapid.IntRange(2, 3).Draw(g.t, "branches"))
		for i := range branches {
			branches[i] = g.sleep() + ".then(() => " + g.expression(depth-1) + ")"
		}
		if kind == "allSettled" {
			return fmt.Sprintf("Promise.allSettled<any>([%s]).then((all) => all.map((r) => r.status))", strings.Join(branches, ", "))
		}
		return fmt.Sprintf("Promise.%s<any>([%s])", kind, strings.Join(branches, ", "))
	}
}

const propertyBody = `const began = Date.now(), trace: number[] = [];
const nap = (ms: number): Promise<any> => ctx.sleep(ms).then(() => { trace.push(Date.now() - began); console.log(ms); return ms });
const describe = (e: any): any => [e instanceof CroftError, e.name, e.code, e.cause?.message];
const first = await %s.catch(describe);
await %s;
return [first, await %s, trace, await ctx.data.get(ctx.run.id)];`

func TestInterruptedRunsEndAsUninterruptedOnes(t *testing.T) {
	s := apptest.New(t)
	// A run is interrupted at its target position in the log: never for 0, and at each for -1.
	var mu sync.Mutex
	targets, positions, interruptions := map[uuid.UUID]int{}, map[uuid.UUID]int{}, 0
	s.Engine.InterruptWhen(func(run store.Run) bool {
		mu.Lock()
		defer mu.Unlock()
		before, now, target := positions[run.Ref.ID], run.StepCount+run.EventCount, targets[run.Ref.ID]
		positions[run.Ref.ID] = now
		if evict := now > before && (target < 0 || before < target && target <= now); !evict {
			return false
		}
		interruptions++
		return true
	})
	play := func(at ...int) (endings []string, length int) {
		var ids []string
		mu.Lock()
		for _, position := range at {
			ids = append(ids, s.Run("flow", nil))
			targets[uuid.MustParse(ids[len(ids)-1])] = position
		}
		mu.Unlock()
		finish(s, ids)
		for _, id := range ids {
			run := s.Read("/runs/" + id)
			endings = append(endings, run.Get(`[status,output,error.code,error.message,step_count,logs.#.message]`).Raw)
			length = 2 * int(run.Get("step_count").Int())
		}
		return endings, length
	}

	seeded.Check(t, 16, func(t *rapid.T) {
		g := &generator{t: t}
		s.Write("flow", "", fmt.Sprintf(propertyBody, g.expression(3), g.sleep(), g.expression(2)))
		uninterrupted, length := play(0)
		require.NotContains(t, uninterrupted[0], "replay_mismatch")
		at := []int{-1}
		for position := range length {
			at = append(at, position+1)
		}
		endings, _ := play(at...)
		for i, ending := range endings {
			require.Equal(t, uninterrupted[0], ending, "interrupted at %d", at[i])
		}
	})
	require.Greater(t, interruptions, 500)
}

// finish moves the clock from one sleep's end to the next until the runs have ended.
func finish(s *apptest.Server, ids []string) {
	for open := true; open; {
		var next instant.Instant
		apptest.WaitUntil(s.T, "the runs to rest", func() bool {
			resting, err := kv.Read(s.DB, func(tx *kv.Tx) (bool, error) {
				next, open = 0, false
				for _, id := range ids {
					run, err := s.Engine.GetRun(tx, s.Access, id)
					if err != nil || run.EndedAt == 0 && run.SleepsUntil <= instant.Of(s.Clock.Now()) {
						return false, err
					}
					next, open = instant.Earliest(next, run.SleepsUntil), open || run.EndedAt == 0
				}
				return true, nil
			})
			require.NoError(s.T, err)
			return resting
		})
		if open {
			s.Clock.Advance(next.Time().Sub(s.Clock.Now()))
		}
	}
}
