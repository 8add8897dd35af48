package sandbox

// InProcess returns a function that runs a program's first turn in this process, as a worker would.
func InProcess(program Program) func(Begin) Progress {
	state := newWorkerState()
	return func(begin Begin) Progress {
		return state.handle(request{Program: &program, Begin: &begin, Turn: Turn{Slice: 1 << 62}}).Progress
	}
}
