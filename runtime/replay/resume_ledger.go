package replay

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// checkLineageEnded refuses a lineage with an open run other than except.
func checkLineageEnded(lineage []store.Run, except uuid.UUID) error {
	for _, attempt := range lineage {
		if !attempt.HasEnded() && attempt.Ref.ID != except {
			return apierror.New(apierror.Conflict, "the run has been resumed already, as run %s, which has not ended", attempt.Ref.ID).
				WithHint("Read or resume that run instead.")
		}
	}
	return nil
}

// writeLedger lists the logical writes of a lineage. A write that several runs
// made or reused has one entry, so a resumed run can account for each exactly once.
type writeLedger struct {
	lineage []store.Run
	// entries holds the writes that completed or may have, without arguments and results.
	// An entry's N is its index plus one, and sources has the key of its full row at that index.
	entries []*store.Step
	sources []stepSource
	// entryNumbers maps each run's step numbers to entry numbers.
	entryNumbers map[uuid.UUID]map[int]int
	// replacedIn maps an entry to a later run that did not ask for it, and made a new write of the same call instead.
	replacedIn map[int]uuid.UUID
	// failedDigests holds, by call, the failed writes that are known to be distinct from every entry.
	failedDigests map[string]map[string]bool
}

// stepSource locates a row of store.Steps or, if isPriorWrite, of store.PriorWrites.
type stepSource struct {
	key          kv.Key
	isPriorWrite bool
}

// buildLedger reads the writes of a run's lineage, whose runs must all have ended.
func (r *Resumer) buildLedger(ctx context.Context, access account.Access, ref store.Ref) (*writeLedger, error) {
	ledger := &writeLedger{replacedIn: map[int]uuid.UUID{}, entryNumbers: map[uuid.UUID]map[int]int{}, failedDigests: map[string]map[string]bool{}}
	err := r.engine.DB.View(func(tx *kv.Tx) error {
		run, err := store.FindRun(tx, access, ref.ID.String())
		if err != nil {
			return err
		}
		ledger.lineage = store.GetLineage(tx, run)
		return checkLineageEnded(ledger.lineage, uuid.Nil)
	})
	for i := 0; err == nil && i < len(ledger.lineage); i++ {
		var mayHaveRetried bool
		if mayHaveRetried, err = kv.Read(r.engine.DB, func(tx *kv.Tx) (bool, error) { return ledger.addRun(tx, i), nil }); mayHaveRetried {
			retried, err := r.findRetriedCalls(ctx, access, ledger.lineage[i])
			maps.DeleteFunc(ledger.failedDigests, func(call string, _ map[string]bool) bool { return err != nil || retried[call] })
		}
	}
	return ledger, err
}

// addRun merges the writes of lineage[index] into the ledger. It reports whether
// a failed write was followed by another of the same call, which may be the code's own retry.
func (l *writeLedger) addRun(tx *kv.Tx, index int) (mayHaveRetried bool) {
	ref := l.lineage[index].Ref
	pool, taken := newWritePool(l.entries), map[int]bool{}
	numbers, failed := map[int]int{}, map[string][]string{}
	// A copied failure is no new evidence that the write is distinct from the entries, so it stays in failedDigests only if it was there.
	wasDistinct := maps.Clone(l.failedDigests)
	earlierEntries, hasNewEntry := l.entries, map[string]bool{}
	merge := func(step *store.Step, source stepSource) int {
		entry := pool.takeAny(getDigests(step), taken)
		if entry == nil {
			entry = &store.Step{N: len(l.entries) + 1, Call: step.Call}
			hasNewEntry[step.Call] = true
			l.entries, l.sources = append(l.entries, entry), append(l.sources, source)
			if !l.failedDigests[step.Call][getDigest(step)] { // it may be a corrected form of an earlier attempt's failed write
				delete(l.failedDigests, step.Call)
			}
		}
		entry.Digests = mergeDigests(entry.Digests, getDigests(step))
		if outcome := getWriteOutcome(step); outcome == writeCompleted || entry.Status != store.Completed {
			if l.sources[entry.N-1] = source; outcome == writeCompleted {
				entry.Status = store.Completed
			}
		}
		return entry.N
	}
	for _, step := range store.Steps.Scan(tx, ref.Key()) {
		mayHaveRetried = mayHaveRetried || step.Writes && failed[step.Call] != nil
		if mayHaveWritten(&step) {
			numbers[step.N] = merge(&step, stepSource{key: ref.StepKey(step.N)})
		} else if getWriteOutcome(&step) == writeFailed {
			if digest := getDigest(&step); !step.Reused || wasDistinct[step.Call][digest] {
				failed[step.Call] = append(failed[step.Call], digest)
			}
		}
	}
	if index == 0 { // its unmatched rows are all that is left of earlier runs that have been removed
		for _, prior := range store.PriorWrites.Scan(tx, ref.Key()) {
			if !prior.Matched && mayHaveWritten(&prior.Step) {
				merge(&prior.Step, stepSource{key: ref.StepKey(prior.N), isPriorWrite: true})
			}
		}
	}
	for _, entry := range earlierEntries {
		if !taken[entry.N] && hasNewEntry[entry.Call] {
			l.replacedIn[entry.N] = ref.ID
		}
	}
	for call, digests := range failed {
		if l.failedDigests[call] == nil {
			l.failedDigests[call] = map[string]bool{}
		}
		for _, digest := range digests {
			l.failedDigests[call][digest] = true
		}
	}
	l.entryNumbers[ref.ID] = numbers
	return mayHaveRetried
}

const retryCheckTimeout = 10 * time.Second

// maxSubstitutes bounds the replays of findRetriedCalls.
const maxSubstitutes = 8

// findRetriedCalls returns the calls of which a run made a write only because an earlier one had failed. It replays the run as
// if each failed write had succeeded, and looks for recorded writes that no longer happen. The code may inspect the result,
// so there is one replay for each call site whose result could stand in.
func (r *Resumer) findRetriedCalls(ctx context.Context, access account.Access, run store.Run) (map[string]bool, error) {
	recorded, err := kv.Read(r.engine.DB, func(tx *kv.Tx) (store.Recording, error) { return store.RecordRun(tx, access, run.Ref.ID.String()) })
	if err != nil {
		return nil, err
	}
	program, err := r.engine.LoadProgram(run.Ref.Workspace, run.Program)
	if err != nil {
		return nil, err
	}
	var failed []*store.Step
	writeCounts, substitutes, hasSubstitute, replayCount := map[string]int{}, map[string][]sandbox.Value{}, map[sandbox.Site]bool{}, 1
	for i, step := range recorded.Steps {
		if step.Writes && step.Position > 0 {
			writeCounts[step.Call]++
		}
		if getWriteOutcome(&step) == writeFailed {
			failed = append(failed, &recorded.Steps[i])
		} else if len(failed) > 0 && step.Writes && step.Status == store.Completed && !hasSubstitute[step.Site] {
			substitutes[step.Call], hasSubstitute[step.Site] = append(substitutes[step.Call], step.Result.Value), true
			replayCount = max(replayCount, len(substitutes[step.Call]))
		}
	}
	if replayCount > maxSubstitutes {
		return nil, apierror.Limit("the run's writes have %d call sites, and the limit is %d", replayCount, maxSubstitutes)
	}
	ctx, cancel := context.WithTimeout(ctx, retryCheckTimeout)
	defer cancel()
	retried := map[string]bool{}
	for round := range replayCount {
		for _, step := range failed {
			step.Result.Value, step.Result.Failure = sandbox.Value{JSON: json.RawMessage("{}")}, nil
			if values := substitutes[step.Call]; values != nil {
				step.Result.Value = values[round%len(values)]
			}
		}
		replayed, err := executeDryRun(ctx, r.engine, access, &recorded, dryRunOptions{program: *program, explore: true, offline: true})
		if err != nil {
			return nil, err
		}
		missingCounts := maps.Clone(writeCounts)
		for _, write := range replayed.writes {
			if write.Reused {
				missingCounts[write.Call]--
			}
		}
		for call, count := range missingCounts {
			retried[call] = retried[call] || count > 0
		}
	}
	return retried, nil
}

// link adds a resumed run to its lineage. It fails if the lineage has grown since the ledger was built.
func (l *writeLedger) link(tx *kv.Tx, resumed store.Run) error {
	old, found := store.Runs.Get(tx, resumed.Ref.WithID(resumed.Origin.ID).Key())
	if !found || len(store.GetLineage(tx, old)) != len(l.lineage) {
		return apierror.New(apierror.Conflict, "run %s was resumed or removed by another caller at the same time", resumed.Origin.ID)
	}
	old.Resumes = append(old.Resumes, resumed.Ref.ID)
	store.SaveRun(tx, old)
	return nil
}

// copyPriorWrites stores, for a resumed run whose steps have been copied, the writes that those steps do not account for.
func (l *writeLedger) copyPriorWrites(tx *kv.Tx, resumed store.Run) {
	numbers, copied := l.entryNumbers[resumed.Origin.ID], map[int]bool{}
	for _, step := range store.Steps.Scan(tx, resumed.Ref.Key()) {
		copied[numbers[step.N]] = !step.IsOpen()
	}
	for i, entry := range l.entries {
		if copied[entry.N] {
			continue
		}
		var prior store.PriorWrite
		if source := l.sources[i]; source.isPriorWrite {
			prior, _ = store.PriorWrites.Get(tx, source.key)
		} else {
			prior.Step, _ = store.Steps.Get(tx, source.key)
		}
		prior.N, prior.Digests = entry.N, entry.Digests
		_, prior.Replaced = l.replacedIn[entry.N]
		store.PriorWrites.Put(tx, resumed.Ref.StepKey(prior.N), prior)
	}
	n := len(l.entries)
	for call, digests := range l.failedDigests {
		n++
		store.PriorWrites.Put(tx, resumed.Ref.StepKey(n), store.PriorWrite{Step: store.Step{N: n, Call: call, Writes: true, Status: store.Failed, Digests: slices.Sorted(maps.Keys(digests))}})
	}
}

// describeNamedStep fills in what from says about its named step, which is in the run old. Naming a write asks for a
// repeat only if the caller saw it completed or in doubt there. One that had failed may have been completed since.
func (l *writeLedger) describeNamedStep(tx *kv.Tx, old store.Ref, from *store.Origin) error {
	named, found := store.Steps.Get(tx, old.StepKey(from.Step))
	if !found {
		return nil
	}
	numbers := l.entryNumbers[old.ID]
	from.NamedDigest, from.NamedWrite = getDigest(&named), numbers[from.Step]
	if from.NamedWrite == 0 {
		taken := map[int]bool{}
		for _, number := range numbers {
			taken[number] = true
		}
		if entry := newWritePool(l.entries).take(from.NamedDigest, taken); entry != nil {
			from.NamedWrite = entry.N
		}
	}
	switch {
	case named.Child != nil:
		child, _ := store.Runs.Get(tx, old.WithID(*named.Child).Key())
		from.RepeatsWrite = child.Status == store.Completed
		if later, isReplaced := l.replacedIn[from.NamedWrite]; isReplaced && !from.RepeatsWrite {
			return apierror.New(apierror.Conflict, "run %s has started another child in place of the one at step %d, and may have made its writes", later, from.Step).
				WithHint("Resume that run instead.")
		}
	case getWriteOutcome(&named) == writeUnknown || named.Status != store.Completed && named.Question != nil:
		from.RepeatsWrite = from.NamedWrite == 0 || l.entries[from.NamedWrite-1].Status != store.Completed
	default:
		from.RepeatsWrite = named.Status == store.Completed
	}
	return nil
}
