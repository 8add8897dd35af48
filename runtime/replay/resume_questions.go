package replay

import (
	"fmt"
	"slices"

	"croft/kv"
	"croft/runtime/engine"
	"croft/runtime/store"
)

// mayRepeatPriorWrite reports whether a write that matched nothing may be an unmatched prior write with other arguments.
func (s *resumeSource) mayRepeatPriorWrite(x *engine.Execution, step *engine.OpenStep) bool {
	return step.Attempts == nil && !x.Run().Origin.StoppedAsking && len(s.priors.listUnmatched(step.Call, 1, nil)) > 0
}

// HasIdleWork has deferred writes wait until nothing else is under way, since a parallel branch may yet match the prior writes.
func (s *resumeSource) HasIdleWork(*engine.Execution) bool { return len(s.deferred) > 0 }

func (s *resumeSource) reconsiderUndecided() {
	s.deferred, s.undecided = append(s.undecided, s.deferred...), nil
}

// HandleIdle restarts the deferred writes that are now safe or, if there is none, asks about them.
func (s *resumeSource) HandleIdle(x *engine.Execution) error {
	hasRestarted := false
	s.deferred = slices.DeleteFunc(s.deferred, func(step *engine.OpenStep) bool {
		if step.IsOpen() && !s.mayRepeatPriorWrite(x, step) {
			x.EnqueueStep(step)
			hasRestarted = true
			return true
		}
		return !step.IsOpen()
	})
	if hasRestarted {
		return nil
	}
	shown := map[int]bool{}
	for step := range x.ListOpenSteps() {
		if step.Question != nil {
			shown[step.Question.PriorWrite] = true
		}
	}
	byCall := map[string][]*engine.OpenStep{}
	for _, step := range s.deferred {
		byCall[step.Call] = append(byCall[step.Call], step)
	}
	for call, deferred := range byCall {
		for batch := range slices.Chunk(deferred, maxComparedWrites) {
			if err := s.askAboutPriorWrites(x, batch, s.priors.listUnmatched(call, maxComparedWrites, shown), shown); err != nil {
				return err
			}
		}
	}
	// No prior write is left to show beside the others, so the open questions decide whether they need one.
	s.undecided = append(s.undecided, slices.DeleteFunc(s.deferred, func(step *engine.OpenStep) bool { return step.Question != nil })...)
	s.deferred = nil
	return nil
}

const maxComparedWrites = 50

// askAboutPriorWrites pairs steps with distinct candidates, the most similar first, and adds
// those candidates to shown. Similarity decides only what a question shows, never what is sent.
func (s *resumeSource) askAboutPriorWrites(x *engine.Execution, steps []*engine.OpenStep, candidates []*store.Step, shown map[int]bool) error {
	type pair struct {
		step            *engine.OpenStep
		prior           *store.Step
		fields, earlier argumentFields
		equalFieldCount int
	}
	priors, priorFields := make([]store.Step, len(candidates)), make([]argumentFields, len(candidates))
	for i, candidate := range candidates {
		var err error
		if priors[i], err = s.readPriorWrite(x, candidate.N); err != nil {
			return err
		}
		priorFields[i] = flattenArguments(priors[i].Args)
	}
	var pairs []pair
	for _, step := range steps {
		fields := flattenArguments(step.Args)
		for i := range priors {
			pairs = append(pairs, pair{step, &priors[i], fields, priorFields[i], fields.countEqual(priorFields[i])})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.equalFieldCount - a.equalFieldCount })
	for _, p := range pairs {
		if p.step.Question != nil || shown[p.prior.N] {
			continue
		}
		p.step.Question, shown[p.prior.N] = &store.RepeatQuestion{Reason: store.ReasonResume, PriorWrite: p.prior.N}, true
		x.AskAboutWrite(p.step,
			fmt.Sprintf("ctx.%s has not been sent, because it may repeat an earlier attempt's write that had other arguments", p.step.Call),
			fmt.Sprintf("Earlier: %s\nNow: %s\n\nWhat differs:\n%s\n\nIf they are the same write, reuse the earlier result. If they are not, send it.",
				p.prior.AbbreviateArguments(), p.step.AbbreviateArguments(), p.earlier.describeDifferences(p.fields)))
	}
	return nil
}

func (s *resumeSource) HandleAnswer(tx *kv.Tx, x *engine.Execution, step *engine.OpenStep, answer engine.DoubtAnswer) bool {
	s.reconsiderUndecided()
	if answer.StopAsking && step.Question.Reason == store.ReasonResume {
		x.Run().Origin.StoppedAsking = true
	}
	if answer.Action != "reuse" {
		return false
	}
	prior, _ := store.PriorWrites.Get(tx, x.Run().Ref.StepKey(step.Question.PriorWrite))
	if prior.Matched || s.priors.matched[prior.N] {
		step.Question.PriorWrite = 0
		x.AskAboutWrite(step, fmt.Sprintf("ctx.%s has not been sent, and cannot reuse the earlier write, because another step has matched that exactly", step.Call),
			"Arguments: "+step.AbbreviateArguments()+"\n\n"+engine.CheckProviderAdvice)
		return true
	}
	s.markMatched(x, step, store.PriorWrite{Step: prior.Step, ByAnswer: true})
	switch {
	case prior.Child != nil && prior.Status != store.Completed:
		step.Question.ContinuesChild = true
		x.EnqueueStep(step)
	case getWriteOutcome(&prior.Step) == writeUnknown:
		step.Question, step.Attempts = nil, prior.Attempts
		x.AskAboutWrite(step, fmt.Sprintf("ctx.%s may or may not have happened in the earlier attempt", step.Call), engine.CheckProviderAdvice)
	default:
		reuseResult(x, step, &prior.Step)
	}
	return true
}
