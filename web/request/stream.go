package request

import (
	"fmt"
	"net/http"
	"time"
)

// These intervals apply to network connections, so they use real time instead of the injected clock.
const (
	MinEventInterval  = 400 * time.Millisecond
	HeartbeatInterval = 5 * time.Second
	eventWriteTimeout = 30 * time.Second
)

// RefreshHeader marks a script's request for a page. Its value lists the ids of the open <details> elements.
const RefreshHeader = "Croft-Refresh"

// IsRefresh reports whether the request has RefreshHeader.
func (rc *Context) IsRefresh() bool { return rc.Request.Header[RefreshHeader] != nil }

// BeginEventStream sets the headers of a server-sent event stream.
func (rc *Context) BeginEventStream() {
	rc.Writer.Header().Set("Content-Type", "text/event-stream")
	rc.Writer.Header().Set("X-Accel-Buffering", "no") // otherwise nginx buffers the events
}

// IsStillMember authenticates the request again, and reports whether its user can still open the workspace.
func (rc *Context) IsStillMember() bool {
	if rc.Authenticate() != nil || !rc.IsSignedIn() {
		return false
	}
	access, err := rc.Site.Accounts.Open(rc.Identity, rc.Access.Path())
	return err == nil && access.Workspace() == rc.Access.Workspace()
}

// SendEvent writes and flushes one server-sent event, and reports whether that succeeded.
func (rc *Context) SendEvent(message string) bool {
	controller := http.NewResponseController(rc.Writer)
	if controller.SetWriteDeadline(time.Now().Add(eventWriteTimeout)) != nil {
		return false
	}
	_, err := fmt.Fprint(rc.Writer, message, "\n\n")
	return err == nil && controller.Flush() == nil
}
