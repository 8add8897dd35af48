package sandbox

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/internal/worker"
)

// machine is the JavaScript runtime of one session, inside a worker.
type machine struct {
	vm      *goja.Runtime
	program *loadedProgram
	begin   Begin
	// enter runs Go code as a call into the runtime, and then drains microtasks.
	enter      func(func()) error
	croftError *goja.Object
	// returned is the promise of the workflow's function.
	returned *goja.Promise

	clock   instant.Instant
	turnNow instant.Instant
	out     Progress

	stepCount       int
	open            map[int]*openStep
	openEffectCount int     // open steps that must finish before the run can end
	events          []Event // from the engine, not yet delivered
	computed        []Event // results of ctx.step, not yet delivered
	unhandled       map[*goja.Promise]int
	rejectionCount  int

	// inStep is set while the function of the ctx.step called stepName runs. stepNames counts each name's uses.
	inStep                bool
	stepName              string
	stepNames             map[string]int
	runRandom, stepRandom *rand.ChaCha8
	logged, logsSent      int
}

func newMachine(program *loadedProgram, begin Begin) *machine {
	m := &machine{vm: goja.New(), program: program, begin: begin, clock: begin.Clock, open: map[int]*openStep{}}
	// Otherwise eval("//# sourceMappingURL=…") would read a file.
	m.vm.SetParserOptions(parser.WithDisableSourceMaps)
	m.vm.SetMaxCallStackSize(maxCallDepth)
	m.vm.SetTimeSource(func() time.Time {
		m.out.ClockRead = m.clock
		return m.clock.Time()
	})
	m.vm.SetRandSource(m.randomFloat)
	m.vm.SetPromiseRejectionTracker(m.trackRejection)

	var work func()
	trampoline, _ := goja.AssertFunction(m.vm.ToValue(func(goja.FunctionCall) goja.Value {
		work()
		return goja.Undefined()
	}))
	m.enter = func(fn func()) error {
		work = fn
		_, err := trampoline(nil)
		return err
	}
	return m
}

// start evaluates the bundle and calls its entry; see sdk/host.ts for the other side.
func (m *machine) start() {
	host := m.vm.CreateObject(nil)
	for name, fn := range map[string]func(goja.FunctionCall) goja.Value{
		"call": m.call, "step": m.step, "log": m.log, "uuid": m.randomUUID, "hookURL": m.getHookURL,
	} {
		throwOn(0, host.Set(name, fn))
	}
	if m.program.usesNatives {
		throwOn(0, host.Set("native", m.native))
	}
	throwOn(0, m.vm.Set("__croft", host))
	throwOn(m.vm.RunProgram(m.program.compiled))
	m.croftError = host.Get("CroftError").ToObject(m.vm)
	main, _ := goja.AssertFunction(host.Get("main"))
	promise := throwOn(main(nil, m.vm.ToValue(m.begin.Entry), m.buildContext(), m.decode(Value{JSON: m.begin.Input})))
	m.returned = promise.Export().(*goja.Promise)
}

// buildContext returns ctx.run and ctx.trigger, with a webhook's real headers and query.
func (m *machine) buildContext() goja.Value {
	context := m.decode(Value{JSON: m.begin.Context})
	if m.begin.Request == nil && !m.begin.RequestLost {
		return context
	}
	trigger := context.ToObject(m.vm).Get("trigger").ToObject(m.vm)
	if !m.begin.RequestLost {
		request := m.parseJSON(m.begin.Request).ToObject(m.vm)
		for _, name := range request.Keys() {
			defineProperty(trigger, name, request.Get(name), goja.FLAG_TRUE)
		}
		return context
	}
	for _, name := range []string{"headers", "query"} {
		throwError := m.vm.ToValue(func(goja.FunctionCall) goja.Value {
			panic(m.vm.NewTypeError("ctx.trigger.%s was sealed under another server key; put that key back and resume the run", name))
		})
		throwOn(0, trigger.DefineAccessorProperty(name, throwError, nil, goja.FLAG_TRUE, goja.FLAG_TRUE))
	}
	return context
}

func (m *machine) advance(turn Turn) Progress {
	startedAt := time.Now()
	m.turnNow, m.out = turn.Now, Progress{}
	m.events = append(m.events, turn.Events...)
	var err error
	if m.returned == nil {
		err = m.enter(m.start)
	}
	for first := true; err == nil && !m.isFinished() && (len(m.events) > 0 || len(m.computed) > 0 && !turn.Replaying); first = false {
		if !first && time.Since(startedAt) > turn.Slice {
			m.out.More, m.out.Backlog = true, len(m.events) > 0
			break
		}
		queue := &m.events
		if len(m.events) == 0 {
			queue = &m.computed
			m.out.Delivered++
		}
		event := (*queue)[0]
		(*queue)[0], *queue = Event{}, (*queue)[1:]
		err = m.deliver(event)
	}
	if err == nil && m.isFinished() {
		err = m.enter(func() { m.out.End = m.getFinalResult() })
	}
	if err != nil {
		m.out.End = &Result{Failure: m.describeFatalError(err)}
	}
	m.out.Logged = m.logged
	return m.out
}

func (m *machine) deliver(event Event) error {
	if event.Step > m.stepCount {
		return apierror.New(CodeReplayMismatch, "the log has a result for step %d, but the code has asked for only %d steps", event.Step, m.stepCount)
	}
	// A ctx.step does not advance the clock, so a test that recomputes it sees the same times.
	if step := m.open[event.Step]; event.Step == 0 || step != nil && !step.isPure {
		m.clock = max(m.clock, event.At)
	}
	worker.ReportProgress()
	return m.enter(func() {
		if event.Step != 0 {
			m.settle(event.Step, event.Result)
			return
		}
		for _, step := range slices.Sorted(maps.Keys(m.open)) {
			m.settle(step, event.Result)
		}
	})
}

func (m *machine) settle(number int, result Result) {
	step := m.open[number]
	if step == nil { // it was cancelled
		return
	}
	delete(m.open, number)
	if !step.isWait {
		m.openEffectCount--
	} else if m.returned.State() != goja.PromiseStatePending {
		return // sleeps and hooks are dropped once the function has returned
	}
	if result.Failure != nil {
		throwOn(0, step.reject(m.newCroftError(result.Failure, number, step.frames)))
	} else {
		throwOn(0, step.resolve(m.decode(result.Value)))
	}
}

func (m *machine) isFinished() bool {
	return len(m.open) == 0 || m.openEffectCount == 0 && m.returned.State() != goja.PromiseStatePending
}

// getFinalResult prefers the function's own error to an unhandled rejection.
func (m *machine) getFinalResult() *Result {
	if m.returned.State() == goja.PromiseStateRejected {
		return &Result{Failure: m.toFailure(m.returned.Result(), CodeWorkflowError)}
	}
	if len(m.unhandled) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Keys(m.unhandled)), func(a, b *goja.Promise) int { return m.unhandled[a] - m.unhandled[b] })
		failure := m.toFailure(first.Result(), CodeWorkflowError)
		if failure.Hint == "" {
			failure.Hint = "Nothing awaited or caught this error. Await the call; for a list use for…of or Promise.all, not forEach."
		}
		return &Result{Failure: failure}
	}
	if m.returned.State() == goja.PromiseStatePending {
		return &Result{Failure: Fail(apierror.New(CodeNeverSettles, "the workflow awaits a promise that nothing can settle").
			WithHint("Await only ctx calls, and promises that are made from them."))}
	}
	value, err := m.encode("the workflow's result", m.returned.Result(), false)
	if err != nil {
		return &Result{Failure: Fail(err)}
	}
	return &Result{Value: value}
}

func (m *machine) trackRejection(promise *goja.Promise, operation goja.PromiseRejectionOperation) {
	if operation == goja.PromiseRejectionHandle {
		delete(m.unhandled, promise)
		return
	}
	if m.unhandled == nil {
		m.unhandled = map[*goja.Promise]int{}
	}
	m.rejectionCount++
	m.unhandled[promise] = m.rejectionCount
}
