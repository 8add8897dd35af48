package sandbox

import (
	"errors"
	"time"

	"github.com/dop251/goja"

	"croft/internal/apierror"
	"croft/internal/worker"
)

// openStep is a step whose promise is still pending.
type openStep struct {
	resolve, reject func(any) error
	frames          []goja.StackFrame
	isWait, isPure  bool
}

var (
	errTooManySteps = apierror.Limit("the run has reached the limit of %d steps", MaxSteps).
			WithHint("Do more in each step, or hand parts of the work to child runs with ctx.workflows.run.")
	errCallInStep = apierror.New(CodeStepFailed, "ctx cannot be used inside ctx.step").
			WithHint("Every ctx call is a step already: await it outside, and keep ctx.step(name, fn) for pure computation.")
	errInvalidStepArguments = apierror.Invalid("ctx.step takes a name and a function that is not async").
				WithHint(`Write ctx.step("total", () => a + b). Every other ctx call is a step already and needs no wrapping.`)
)

// call implements the SDK's host.call(name, args): a step that the engine executes.
func (m *machine) call(call goja.FunctionCall) goja.Value {
	return m.startStep(call.Argument(0).String(), m.listItems(call.Argument(1)))
}

// step implements ctx.step(name, fn). fn runs immediately, unless the log has its result.
func (m *machine) step(call goja.FunctionCall) goja.Value {
	fn, isFunction := goja.AssertFunction(call.Argument(1))
	if !isFunction || !goja.IsString(call.Argument(0)) || call.Argument(1).ToObject(m.vm).GetSymbol(goja.SymToStringTag) != nil {
		m.throw(errInvalidStepArguments) // the tag marks async functions and generators
	}
	promise := m.startStep(CallStep, call.Arguments[:1])
	if m.stepNames == nil {
		m.stepNames = map[string]int{}
	}
	name := call.Argument(0).String()
	if m.stepNames[name]++; m.stepCount > m.begin.Recorded {
		worker.ReportProgress()
		command := &m.out.Commands[len(m.out.Commands)-1]
		startedAt := time.Now()
		result := m.runStepFunction(name, fn)
		result.At = m.turnNow
		command.Result, command.Took = &result, time.Since(startedAt).Truncate(time.Millisecond)
		m.computed = append(m.computed, Event{Step: m.stepCount, Result: result})
	}
	return promise
}

func (m *machine) runStepFunction(name string, fn goja.Callable) (result Result) {
	m.inStep, m.stepName, m.stepRandom = true, name, nil
	defer func() { m.inStep = false }()
	var invalid error
	err := m.enter(func() { result.Value, invalid = m.encode("the step's result", throwOn(fn(goja.Undefined())), false) })
	if exception, ok := errors.AsType[*goja.Exception](err); ok {
		result.Failure = m.toFailure(exception.Value(), CodeStepFailed)
		result.Failure.Cause, _ = m.encode("the error", exception.Value(), false) // a cause that cannot be encoded is omitted
	} else if throwOn(0, err); invalid != nil {
		result.Failure = Fail(invalid)
	}
	return result
}

// startStep emits a command for a new step, and returns its promise.
func (m *machine) startStep(call string, args []goja.Value) goja.Value {
	if m.inStep {
		m.throw(errCallInStep)
	}
	if m.croftError == nil {
		panic(m.vm.NewTypeError("a timer cannot start at the top of a module; move it into the workflow's function"))
	}
	encoded, err := m.encodeArguments(call, args)
	if err != nil {
		m.throw(err)
	}
	if m.stepCount == MaxSteps {
		m.vm.Interrupt(errTooManySteps) // an interrupt cannot be caught
		m.throw(errTooManySteps)
	}
	m.stepCount++
	promise, resolve, reject := m.vm.NewPromise()
	step := &openStep{
		resolve: resolve, reject: reject, frames: m.vm.CaptureCallStack(maxStackFrames, nil),
		isWait: call == CallSleep || call == CallSleepUntil || call == CallHook, isPure: call == CallStep,
	}
	if m.open[m.stepCount] = step; !step.isWait {
		m.openEffectCount++
	}
	m.out.Commands = append(m.out.Commands, Command{Step: m.stepCount, Call: call, Args: encoded, Site: m.program.findSite(step.frames)})
	return m.vm.ToValue(promise)
}

// throw raises a CroftError for a call that is rejected before it becomes a step.
func (m *machine) throw(err error) {
	panic(m.newCroftError(Fail(err), 0, m.vm.CaptureCallStack(maxStackFrames, nil)))
}

// getHookURL returns the URL of the most recent step.
func (m *machine) getHookURL(goja.FunctionCall) goja.Value {
	return m.vm.ToValue(m.begin.Links.GetHookURL(m.stepCount))
}
