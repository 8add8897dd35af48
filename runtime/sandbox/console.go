package sandbox

import (
	"strings"

	"github.com/dop251/goja"
)

// MaxLogs is the maximum number of console lines stored per run.
const MaxLogs = 10_000

// log implements the SDK's host.log(level, values). A replay repeats the lines outside ctx.step, so it counts them and skips
// those already stored.
func (m *machine) log(call goja.FunctionCall) goja.Value {
	// Formatting can run user-defined getters, so a replay must format too.
	var parts []string
	for _, value := range m.listItems(call.Argument(1)) {
		parts = append(parts, m.formatValue(value))
	}
	if !m.inStep {
		if m.logged++; m.logged <= m.begin.Logged {
			return goja.Undefined()
		}
	}
	// One line past the limit lets the engine report that lines were dropped.
	if m.logsSent++; m.logsSent <= MaxLogs+1 {
		m.out.Logs = append(m.out.Logs, Log{At: m.turnNow, Level: call.Argument(0).String(), Text: truncate(strings.Join(parts, " "), maxMessage)})
	}
	return goja.Undefined()
}

// formatValue formats a value for the console.
func (m *machine) formatValue(value goja.Value) string {
	object, ok := value.(*goja.Object)
	if !ok {
		return truncate(value.String(), maxMessage)
	}
	if object.ClassName() == "Error" {
		var located Failure
		located.setStack(getStringProperty(object, "stack"))
		return strings.TrimSpace(object.String() + "\n" + located.Stack)
	}
	e := encoder{vm: m.vm, subject: "the value", lenient: true}
	e.writeValue(object)
	return truncate(string(e.text), maxMessage)
}

func (m *machine) listItems(array goja.Value) []goja.Value {
	object := array.ToObject(m.vm)
	items := make([]goja.Value, object.Get("length").ToInteger())
	for i := range items {
		items[i] = object.GetIdx(int64(i))
	}
	return items
}
