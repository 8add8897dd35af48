package replay

import (
	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/engine"
	"croft/runtime/store"
)

// resumeSource is the engine.ResultSource of a resumed run. It reuses an earlier run's write whose
// call and arguments match, and holds back a write that may be an unmatched one with other arguments.
type resumeSource struct {
	engine.LiveSource
	resumer *Resumer
	priors  *priorWriteIndex
	// isChecked has the numbers of the steps that matchPriorWrite has seen since the run was loaded.
	isChecked map[int]bool
	// deferred writes wait until the run is idle, and undecided ones for the answers to its open questions.
	deferred, undecided []*engine.OpenStep
}

// LoadSource is an engine.ResumeSourceLoader.
func (r *Resumer) LoadSource(tx *kv.Tx, run store.Ref) engine.ResultSource {
	return &resumeSource{resumer: r, priors: loadPriorWrites(tx, run), isChecked: map[int]bool{}}
}

func (s *resumeSource) InterceptStep(x *engine.Execution, step *engine.OpenStep) (bool, error) {
	if step.Question != nil && step.Question.ContinuesChild {
		prior, err := s.readPriorWrite(x, step.Question.PriorWrite)
		if err != nil {
			return true, err
		}
		return true, s.continueChild(x, step, &prior, true)
	}
	// A step with Attempts or a Question has been matched before, so a restart does not match it a second time.
	if s.isChecked[step.N] || step.Attempts != nil || step.Question != nil {
		return false, nil
	}
	s.isChecked[step.N] = true
	return s.matchPriorWrite(x, step)
}

func (s *resumeSource) InterceptWrite(x *engine.Execution, step *engine.OpenStep) bool {
	if !s.mayRepeatPriorWrite(x, step) {
		return false
	}
	s.deferred = append(s.deferred, step)
	return true
}

func (s *resumeSource) readPriorWrite(x *engine.Execution, number int) (store.Step, error) {
	return kv.Read(s.resumer.engine.DB, func(tx *kv.Tx) (store.Step, error) {
		prior, _ := store.PriorWrites.Get(tx, x.Run().Ref.StepKey(number))
		return prior.Step, nil
	})
}

// matchPriorWrite looks for an earlier run's write with the step's call and
// arguments, and reports whether that has dealt with the step, so that it must not start.
func (s *resumeSource) matchPriorWrite(x *engine.Execution, step *engine.OpenStep) (handled bool, err error) {
	digest, from := getDigest(&step.Step), x.Run().Origin
	isNamed := step.N == from.Step && digest == from.NamedDigest
	var entry *store.Step
	if !isNamed {
		entry = s.priors.takeExactMatch(digest)
	} else if !s.priors.matched[from.NamedWrite] {
		entry = s.priors.byNumber[from.NamedWrite]
	}
	var prior store.Step
	if entry != nil {
		if prior, err = s.readPriorWrite(x, entry.N); err != nil {
			return false, err
		}
		s.markMatched(x, step, store.PriorWrite{Step: prior})
	}
	switch {
	case prior.Child != nil && (isNamed && !from.RepeatsWrite || from.Step == 0 && prior.Status != store.Completed):
		return true, s.continueChild(x, step, &prior, true)
	case prior.Child != nil && !isNamed && prior.Status == store.Dropped:
		return true, s.continueChild(x, step, &prior, false)
	case isNamed && from.RepeatsWrite:
		x.AllowWrite(step)
	case entry == nil && s.priors.failedDigests[digest]:
		step.Attempts = &effect.History{}
		x.MarkChanged(step)
	case entry == nil:
	case getWriteOutcome(&prior) == writeUnknown:
		step.Attempts = prior.Attempts
	default:
		reuseResult(x, step, &prior)
		return true, nil
	}
	return false, nil
}

func (s *resumeSource) markMatched(x *engine.Execution, step *engine.OpenStep, row store.PriorWrite) {
	prior := &row.Step
	s.priors.matched[prior.N] = true
	s.reconsiderUndecided()
	step.Writes, step.Label, step.Digests = true, prior.Label, mergeDigests(getDigests(&step.Step), getDigests(prior))
	x.MarkChanged(step)
	if row.Matched = true; row.ByAnswer {
		s.priors.addAnswered(prior)
	}
	x.RunInCommit(func(tx *kv.Tx) { store.PriorWrites.Put(tx, x.Run().Ref.StepKey(row.N), row) })
}

// reuseResult keeps the result's time too, so that code which reads the clock next builds the same arguments.
func reuseResult(x *engine.Execution, step *engine.OpenStep, prior *store.Step) {
	step.Reused, step.Child, step.Attempts = true, prior.Child, prior.Attempts
	result := getReusableResult(prior)
	step.StartedAt = min(prior.StartedAt, result.At)
	x.DeliverResult(step, result)
}
