package sandbox

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"croft/internal/apierror"
)

const (
	croftErrorName = "CroftError"
	maxCallDepth   = 10_000
	maxStackFrames = 10
	maxMessage     = 16 << 10
)

// SDKNamespace starts the name of each SDK file in a source map. No workflow's file can.
const SDKNamespace = "croft:"

// frameLine matches a line of goja's Error.stack that has a position in a workflow file.
var frameLine = regexp.MustCompile(`(?m)^\tat (?:(.*) \()?([\w./-]+\.\w+):(\d+):(\d+)\(\d+\)\)?$`)

// toFailure converts a thrown value. Its getters may throw, so call it inside the runtime.
func (m *machine) toFailure(thrown goja.Value, code string) *Failure {
	object, ok := thrown.(*goja.Object)
	if !ok || object.ClassName() != "Error" {
		return &Failure{Code: code, Message: m.formatValue(thrown)}
	}
	failure := &Failure{Code: code, Message: truncate(object.String(), maxMessage)}
	if name := getStringProperty(object, "name"); name == croftErrorName || name == "Error" {
		failure.Message = truncate(getStringProperty(object, "message"), maxMessage)
	}
	if m.croftError != nil && m.vm.InstanceOf(object, m.croftError) {
		failure.Code, failure.Hint = truncate(getStringProperty(object, "code"), 100), truncate(getStringProperty(object, "hint"), maxMessage)
		failure.Step, _ = strconv.Atoi(getStringProperty(object, "step"))
		if details := object.Get("details"); details != nil {
			encoded, _ := m.encode("details", details, false) // details that cannot be encoded are omitted
			failure.Details = encoded.JSON
		}
	}
	failure.setStack(getStringProperty(object, "stack"))
	return failure
}

// setStack keeps the frames of a goja stack that lie in the workflow's own files.
func (f *Failure) setStack(stack string) {
	var frames []string
	for _, match := range frameLine.FindAllStringSubmatch(stack, maxStackFrames) {
		if len(frames) == 0 {
			f.File = match[2]
			f.Line, _ = strconv.Atoi(match[3])
		}
		frames = append(frames, match[0])
	}
	f.Stack = strings.Join(frames, "\n")
}

func formatStack(frames []goja.StackFrame) string {
	var stack goja.StringBuilder
	for _, frame := range frames[:min(len(frames), 2*maxStackFrames)] {
		stack.WriteUTF8String("\tat ")
		frame.WriteToValueBuilder(&stack)
		stack.WriteRune('\n')
	}
	return stack.String().String()
}

// newCroftError creates the CroftError for failure. frames is the stack of the step's call.
func (m *machine) newCroftError(failure *Failure, step int, frames []goja.StackFrame) *goja.Object {
	err := throwOn(m.vm.New(m.croftError,
		m.vm.ToValue(failure.Code), m.vm.ToValue(failure.Message), m.decode(Value{JSON: failure.Details})))
	located := *failure
	if located.Stack == "" {
		located.setStack(formatStack(frames))
	}
	defineProperty(err, "stack", m.vm.ToValue(fmt.Sprintf("%s: %s\n%s\n", croftErrorName, failure.Message, located.Stack)), goja.FLAG_FALSE)
	if failure.Hint != "" {
		defineProperty(err, "hint", m.vm.ToValue(failure.Hint), goja.FLAG_TRUE)
	}
	if step != 0 {
		defineProperty(err, "step", m.vm.ToValue(step), goja.FLAG_TRUE)
	}
	if !failure.Cause.IsZero() {
		defineProperty(err, "cause", m.decode(failure.Cause), goja.FLAG_FALSE)
	}
	return err
}

// describeFatalError converts an uncaught or uncatchable error.
func (m *machine) describeFatalError(err error) *Failure {
	var failure *Failure
	var frames []goja.StackFrame
	if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		failure, frames = Fail(errCallDepth), overflow.Stack()
	} else if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		failure, frames = Fail(interrupt.Unwrap()), interrupt.Stack()
	} else if exception, ok := errors.AsType[*goja.Exception](err); ok {
		failure, frames = &Failure{Code: CodeWorkflowError, Message: "the code threw a value that cannot be read"}, exception.Stack()
		_ = m.enter(func() { failure = m.toFailure(exception.Value(), CodeWorkflowError) }) // on error, keep the generic failure
	} else {
		failure = Fail(err)
	}
	if failure.Stack == "" {
		failure.setStack(formatStack(frames))
	}
	return failure
}

var errCallDepth = apierror.Limit("calls are nested past the limit of %d", maxCallDepth).
	WithHint("Look for a function that calls itself without end.")

// getStringProperty returns a property as a string, or "" if it is missing.
func getStringProperty(object *goja.Object, name string) string {
	value := object.Get(name)
	if value == nil || goja.IsUndefined(value) {
		return ""
	}
	return value.String()
}

func truncate(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
