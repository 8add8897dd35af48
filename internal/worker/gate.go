package worker

import (
	"context"
	"sync"
)

// Gate is a semaphore for each group, which admits Width callers at a time. A worker serves requests in arrival order, so
// this prevents one group's backlog from delaying the other groups.
type Gate[Group comparable] struct {
	Width int

	mu     sync.Mutex
	groups map[Group]*groupSlots
}

type groupSlots struct {
	slots chan struct{}
	// callerCount counts the callers that hold a slot or are waiting for one.
	callerCount int
}

// Enter waits for one of the group's slots. If it succeeds, the caller must call Leave.
func (g *Gate[Group]) Enter(ctx context.Context, group Group) error {
	select {
	case g.addCallers(group, 1).slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		g.addCallers(group, -1)
		return context.Cause(ctx)
	}
}

// Leave releases one of the group's slots.
func (g *Gate[Group]) Leave(group Group) { <-g.addCallers(group, -1).slots }

func (g *Gate[Group]) addCallers(group Group, change int) *groupSlots {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups == nil {
		g.groups = map[Group]*groupSlots{}
	}
	l := g.groups[group]
	if l == nil {
		l = &groupSlots{slots: make(chan struct{}, g.Width)}
		g.groups[group] = l
	}
	if l.callerCount += change; l.callerCount == 0 {
		delete(g.groups, group)
	}
	return l
}
