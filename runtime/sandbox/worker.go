package sandbox

import (
	"runtime/debug"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"croft/internal/apierror"
)

// ServeIfWorker turns this process into a sandbox worker if it was started as one.
func ServeIfWorker() {
	var state *workerState
	kind := newWorkerKind(DefaultLimits)
	kind.ServeIfWorker(func(r request) reply {
		if state == nil {
			state = newWorkerState()
		}
		return state.handle(r)
	})
}

// workerState is a worker's state: its sessions, and the programs that it has compiled.
type workerState struct {
	programs *simplelru.LRU[string, *loadedProgram]
	machines map[uint64]*machine
	memory   *memoryMeter
}

func newWorkerState() *workerState {
	debug.SetMaxStack(128 << 20)
	// With a small heap of short-lived garbage, collecting at the default rate costs more than the run itself.
	debug.SetGCPercent(400)
	programs, _ := simplelru.NewLRU[string, *loadedProgram](128, nil)
	return &workerState{programs: programs, machines: map[uint64]*machine{}, memory: newMemoryMeter()}
}

func (state *workerState) handle(r request) reply {
	if r.Close {
		state.removeSession(r.Session)
		return reply{}
	}
	if r.Begin == nil && state.machines[r.Session] == nil || state.memory.getOtherSessionsBytes(r.Session) > r.EvictionThreshold {
		return reply{IsEvicted: true, SessionMemory: state.removeSession(r.Session)}
	}
	if r.Begin != nil {
		program, cached := state.programs.Get(r.Program.Hash)
		if !cached {
			if r.Program.Code == "" {
				return reply{NeedsCode: true}
			}
			var err error
			if program, err = loadProgram(r.Program); err != nil {
				return reply{Progress: Progress{End: &Result{Failure: Fail(apierror.New(CodeWorkflowError, "%v", err))}}}
			}
			state.programs.Add(r.Program.Hash, program)
			state.memory.takeSample() // a compiled program is shared, so no session is charged for it
		}
		state.machines[r.Session] = newMachine(program, *r.Begin)
	}
	progress := state.machines[r.Session].advance(r.Turn)
	sessionMemory := state.memory.chargeAllocations(r.Session)
	if progress.End != nil {
		state.removeSession(r.Session)
	}
	return reply{Progress: progress, SessionMemory: sessionMemory}
}

// removeSession returns the memory, in bytes, that the session retained.
func (state *workerState) removeSession(session uint64) int64 {
	delete(state.machines, session)
	return state.memory.removeSession(session)
}

type loadedProgram struct {
	compiled *goja.Program
	// sites caches source map lookups, which cost more than a step.
	sites map[goja.StackFrame]Site
	// usesNatives is false for a bundle without polyfills or "croft/std", whose runs skip the native setup.
	usesNatives bool
}

func loadProgram(program *Program) (*loadedProgram, error) {
	tree, err := goja.Parse("bundle", program.Code+"\n//# sourceMappingURL=map",
		parser.WithSourceMapLoader(func(string) ([]byte, error) { return program.SourceMap, nil }))
	if err != nil {
		return nil, err
	}
	compiled, err := goja.CompileAST(tree, true)
	return &loadedProgram{compiled: compiled, sites: map[goja.StackFrame]Site{}, usesNatives: strings.Contains(program.Code, ".native(")}, err
}

// findSite returns the innermost frame in the workflow's own files.
func (p *loadedProgram) findSite(frames []goja.StackFrame) Site {
	for _, frame := range frames {
		if frame.SrcName() != "bundle" {
			continue
		}
		site, known := p.sites[frame]
		if !known {
			if at := frame.Position(); at.Filename != "bundle" && !strings.HasPrefix(at.Filename, SDKNamespace) {
				site = Site{File: at.Filename, Line: at.Line, Column: at.Column + 1}
			}
			p.sites[frame] = site
		}
		if site.File != "" {
			return site
		}
	}
	return Site{}
}
