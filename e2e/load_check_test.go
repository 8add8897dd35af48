package e2e

import (
	"fmt"
	"slices"

	"croft/app/apptest"
)

// checkOrder compares an order's acknowledged writes with the state of the server and the provider. It returns how often the
// keyed write was repeated.
func (l *workload) checkOrder(o *order) (repeatCount int) {
	if l.waitForRun(o); o.status != "completed" && o.status != "in_doubt" {
		l.recordViolation("order %d: lost: run %s is %q", o.id, o.run, o.status)
	}
	if value := l.readResource("/data/client/" + o.document).Get("value"); !value.Exists() || int(value.Int()) != o.id {
		l.recordViolation("order %d: lost: its client's document is %q", o.id, value.Raw)
	}
	value := l.readResource("/data/run/" + o.document).Get("value")
	if !slices.Contains(o.answers, value.Get("answer").Str) || value.Get("[double,triple]").Raw != fmt.Sprintf("[%d,%d]", 2*o.id, 3*o.id) {
		l.recordViolation("order %d: lost: its run's document is %q after the answers %q", o.id, value.Raw, o.answers)
	}

	l.mu.Lock()
	keys, plain := slices.Clone(l.effects[fmt.Sprint("/keyed/", o.id)]), len(l.effects[fmt.Sprint("/plain/", o.id)])
	l.mu.Unlock()
	repeatCount = len(keys) - 1
	keys = slices.Compact(keys)
	switch {
	case len(keys) > 1 || slices.Contains(keys, "") || plain > 1:
		l.recordViolation("order %d: doubled: the provider has the keys %q, and %d writes with none", o.id, keys, plain)
	case len(keys) == 0 || plain == 0 && o.status != "in_doubt":
		l.recordViolation("order %d: lost: the provider has the keys %q, and %d writes with none", o.id, keys, plain)
	}
	return repeatCount
}

// checkTotals requires one increment and three rows for each order.
func (l *workload) checkTotals(orders int) {
	if counted := l.readResource("/data/orders").Get("value").Int(); int(counted) != orders {
		l.recordViolation("%d orders were counted as %d", orders, counted)
	}
	marks, _ := l.callTool("records_query", apptest.Args{"sql": `SELECT count(*) AS n, count(DISTINCT (id, "by")) AS different FROM marks`})
	if marks.Get("rows.0.[n,different]").Raw != fmt.Sprintf("[%d,%[1]d]", 3*orders) {
		l.recordViolation("%d orders left these rows: %s", orders, marks.Raw)
	}
}
