package filesystem

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/internal/childenv"
)

const (
	defaultTimeout  = 120 // seconds
	maxTimeout      = 600
	maxCommand      = 100_000   // Linux limits one argument to 128 kB
	outputEdgeBytes = 256 << 10 // bytes kept from each end of the output
)

func (d *Directory) runBash(ctx context.Context, a arguments, mayWrite bool) (Result, error) {
	if len(a.Command) > maxCommand {
		return Result{}, apierror.Limit("command must be at most %d bytes, got %d", maxCommand, len(a.Command)).WithHint("Put it in a script with write_file, and run that.")
	}
	classification := d.classifyCommand(a.Command)
	if classification.ReadOnly {
		return d.execute(ctx, a, d.getReadOnlyEnv())
	}
	if !mayWrite {
		return Result{}, apierror.New(apierror.Conflict, "the command was not run, because it now needs approval: %s", classification.Reason).WithHint("Call it again.")
	}
	snapshot, err := d.takeSnapshot(ctx)
	if err != nil {
		return Result{}, err
	}
	result, err := d.execute(ctx, a, childenv.GetAllowedVariables())
	if err == nil {
		result.Changes, err = d.listChangesSince(context.WithoutCancel(ctx), snapshot)
	}
	return result, err
}

func (d *Directory) execute(ctx context.Context, a arguments, env []string) (Result, error) {
	seconds := min(cmp.Or(max(a.Timeout, 0), defaultTimeout), maxTimeout)
	timeoutCtx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	command, release, err := newBashCommand(timeoutCtx, a.Command)
	if err != nil {
		return Result{}, err
	}
	defer release()
	var out outputBuffer
	command.Dir, command.Env, command.Stdout, command.Stderr = d.path, env, &out, &out
	command.WaitDelay = 500 * time.Millisecond // a background process may keep the output open
	if err := command.Run(); command.ProcessState == nil {
		return Result{}, apierror.Invalid("bash could not be started: %v", err)
	}
	text, note := out.String(), ""
	switch {
	case command.ProcessState.Success():
		return Result{Text: cmp.Or(text, "[No output.]")}, nil
	case ctx.Err() != nil:
		note = "[Stopped before it finished.]"
	case timeoutCtx.Err() != nil:
		note = fmt.Sprintf("[Stopped after %d seconds. timeout_seconds can be up to %d.]", seconds, maxTimeout)
	default:
		note = fmt.Sprintf("[Ended with %v.]", command.ProcessState)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return Result{Text: text + note, Failed: true}, nil
}

// outputBuffer keeps the first and last outputEdgeBytes written to it.
type outputBuffer struct {
	head, tail []byte
	total      int64
}

func (o *outputBuffer) Write(p []byte) (int, error) {
	o.total += int64(len(p))
	n := min(len(p), outputEdgeBytes-len(o.head))
	o.head, o.tail = append(o.head, p[:n]...), append(o.tail, p[n:]...)
	if len(o.tail) > 2*outputEdgeBytes {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-outputEdgeBytes:]...)
	}
	return len(p), nil
}

func (o *outputBuffer) String() string {
	gap := ""
	if dropped := o.total - 2*outputEdgeBytes; dropped > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out.]\n", dropped)
	}
	return toValidUTF8(string(o.head) + gap + string(o.tail[max(0, len(o.tail)-outputEdgeBytes):]))
}
