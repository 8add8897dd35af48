package replay

import (
	"slices"

	"croft/kv"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

type writeOutcome int

const (
	writeNotSent writeOutcome = iota
	writeFailed
	writeUnknown
	// writeCompleted includes a child run that did not complete, since it may have done part of its work.
	writeCompleted
)

func getWriteOutcome(s *store.Step) writeOutcome {
	switch {
	case !s.Writes:
		return writeNotSent
	case s.Status == store.Completed || s.Child != nil:
		return writeCompleted
	case s.IsUnsettled() && s.Attempts.Total > 0:
		return writeUnknown
	case s.Status == store.Failed && !s.IsUnsettled() && s.Question == nil:
		return writeFailed
	}
	return writeNotSent
}

func mayHaveWritten(s *store.Step) bool { return getWriteOutcome(s) >= writeUnknown }

// priorWriteIndex holds a resumed run's unmatched prior writes.
type priorWriteIndex struct {
	byNumber map[int]*store.Step
	byDigest stepPool
	byCall   stepPool
	matched  map[int]bool
	// answered holds, by digest, the writes that only an answer has matched. answeredTaken has those that a step has since matched exactly.
	answered      stepPool
	answeredTaken map[int]bool
	// failedDigests are writes that an earlier run made without effect, and that may be sent again.
	failedDigests map[string]bool
}

func loadPriorWrites(tx *kv.Tx, run store.Ref) *priorWriteIndex {
	index := &priorWriteIndex{byNumber: map[int]*store.Step{}, byCall: stepPool{}, matched: map[int]bool{}, failedDigests: map[string]bool{}}
	index.answered, index.answeredTaken = stepPool{}, map[int]bool{}
	var completed, unknown, replaced []*store.Step
	for _, prior := range store.PriorWrites.Scan(tx, run.Key()) {
		if prior.ByAnswer {
			index.addAnswered(&prior.Step)
		}
		if prior.Matched {
			continue
		}
		outcome := getWriteOutcome(&prior.Step)
		entry := &store.Step{N: prior.N, Digests: getDigests(&prior.Step)}
		switch outcome {
		case writeNotSent:
			continue
		case writeFailed:
			for _, digest := range entry.Digests {
				index.failedDigests[digest] = true
			}
			continue
		case writeUnknown:
			unknown = append(unknown, entry)
		case writeCompleted:
			completed = append(completed, entry)
		}
		index.byNumber[entry.N] = entry
		if entry.Call = prior.Call; prior.Replaced {
			replaced = append(replaced, entry)
		} else {
			index.byCall.add(entry.Call, entry)
		}
	}
	for _, entry := range replaced {
		index.byCall.add(entry.Call, entry)
	}
	index.byDigest = newWritePool(slices.Concat(completed, unknown))
	return index
}

func (i *priorWriteIndex) addAnswered(prior *store.Step) {
	entry := &store.Step{N: prior.N}
	for _, digest := range getDigests(prior) {
		i.answered.add(digest, entry)
	}
}

// takeExactMatch returns nil if no prior write with that digest is left.
func (i *priorWriteIndex) takeExactMatch(digest string) *store.Step {
	if entry := i.byDigest.take(digest, i.matched); entry != nil {
		return entry
	}
	return i.answered.take(digest, i.answeredTaken)
}

// listUnmatched returns at most limit unmatched prior writes of a call that are not excluded, in the order in which they were made.
func (i *priorWriteIndex) listUnmatched(call string, limit int, excluded map[int]bool) (unmatched []*store.Step) {
	for len(i.byCall[call]) > 0 && i.matched[i.byCall[call][0].N] {
		i.byCall[call] = i.byCall[call][1:]
	}
	for _, entry := range i.byCall[call] {
		if len(unmatched) == limit {
			break
		}
		if !i.matched[entry.N] && !excluded[entry.N] {
			unmatched = append(unmatched, entry)
		}
	}
	return unmatched
}

// getReusableResult is what a resume gives a step that it does not run again.
func getReusableResult(s *store.Step) sandbox.Result {
	if s.Position == 0 {
		return sandbox.Result{At: s.Result.At, Failure: &sandbox.Failure{Code: engine.CodeChildFailed, Message: "the child run was cancelled with its parent"}}
	}
	return s.Result
}
