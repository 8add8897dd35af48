package chat

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"croft/agent"
	"croft/kv"
	"croft/runtime/store"
	"croft/web/ui"
)

func (rc *chatContext) readCallIndex() agent.CallIndex {
	return agent.CallIndex{Message: rc.GetInt("message"), Index: rc.GetInt("index")}
}

func (rc *chatContext) buildCallPath(call agent.Call, page string) string {
	return rc.buildChatPath(fmt.Sprintf("/calls/%d/%d%s", call.Message, call.Index, page))
}

func withCall(handle func(*chatContext, agent.Call) error) chatHandler {
	return func(rc *chatContext) error {
		call, err := kv.Read(rc.Site.DB, func(tx *kv.Tx) (agent.Call, error) {
			return agent.FindCall(tx, rc.Access, rc.Request.PathValue("id"), rc.readCallIndex())
		})
		if err != nil {
			return err
		}
		return withChat(func(rc *chatContext) error { return handle(rc, call) })(rc)
	}
}

func (h *Handlers) showCall(rc *chatContext, call agent.Call) error {
	return rc.renderFragment(call.Tool, callBody(rc, call))
}

// callStates maps each call state to the run status whose icon it uses, and an optional label.
var callStates = map[agent.State]struct {
	status store.Status
	label  string
}{
	agent.Pending: {store.Pending, ""}, agent.Allowed: {store.Pending, ""}, agent.Asking: {store.Waiting, "Waiting for you"},
	agent.Running: {store.Running, ""}, agent.Summarizing: {store.Running, "Summarising"}, agent.Done: {store.Completed, ""},
	agent.Failed: {store.Failed, "Failed"}, agent.Denied: {store.Cancelled, "Denied"}, agent.Stopped: {store.Cancelled, "Not run"},
	agent.InDoubt: {store.InDoubt, "In doubt"},
}

// listArguments returns all name and value pairs of a call's input, including duplicate keys. Strings are unquoted.
func listArguments(call agent.Call) (arguments [][2]string) {
	gjson.ParseBytes(call.Input).ForEach(func(name, value gjson.Result) bool {
		text := value.Str
		if value.Type != gjson.String {
			text = ui.FormatValue([]byte(value.Raw))
		}
		if name.Str != "_intent" {
			arguments = append(arguments, [2]string{escapeInvisible(name.Str), escapeInvisible(text)})
		}
		return true
	})
	return arguments
}

// escapeInvisible replaces control and bidirectional characters with their code points, because they could hide or reorder text
// in a permission prompt.
func escapeInvisible(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u200b') {
			fmt.Fprintf(&escaped, "‹%U›", r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
