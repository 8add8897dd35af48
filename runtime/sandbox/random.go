package sandbox

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"github.com/dop251/goja"
	"github.com/google/uuid"
)

// getRandomSource returns the run's random source or, inside ctx.step, a separate one, because a replay skips the step and
// must not shift later values. A step's seed depends on its name, so adding another step does not change a pinned test.
func (m *machine) getRandomSource() *rand.ChaCha8 {
	if !m.inStep {
		if m.runRandom == nil {
			m.runRandom = rand.NewChaCha8(m.begin.Seed)
		}
		return m.runRandom
	}
	if m.stepRandom == nil {
		m.stepRandom = rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%x %d %s", m.begin.Seed, m.stepNames[m.stepName], m.stepName)))
	}
	return m.stepRandom
}

func (m *machine) randomFloat() float64 { return rand.New(m.getRandomSource()).Float64() }

func (m *machine) randomUUID(goja.FunctionCall) goja.Value {
	return m.vm.ToValue(uuid.Must(uuid.NewRandomFromReader(m.getRandomSource())).String())
}
