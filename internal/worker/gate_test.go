package worker

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneGroupsBacklogDoesNotBlockAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Gate[string]{Width: 2}
		ctx, cancel := context.WithCancel(t.Context())
		var entered atomic.Int32
		for range 10 {
			go func() {
				if gate.Enter(ctx, "busy") == nil {
					entered.Add(1)
				}
			}()
		}
		synctest.Wait()
		assert.EqualValues(t, 2, entered.Load())
		require.NoError(t, gate.Enter(ctx, "quiet"))
		gate.Leave("busy")
		synctest.Wait()
		assert.EqualValues(t, 3, entered.Load())

		cancel()
		synctest.Wait()
		for _, group := range []string{"busy", "busy", "quiet"} {
			gate.Leave(group)
		}
		assert.Empty(t, gate.groups)
	})
}
