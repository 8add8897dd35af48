package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/internal/limits"
)

func TestValuesAreAcceptedAtTheLimitAndRejectedAboveIt(t *testing.T) {
	s := apptest.New(t)
	webhook := s.Write("flow", `triggers: [{webhook: true}]`, `return typeof input;`).Get("triggers.0.url").Str
	s.Write("ask", "", `return typeof await ctx.hook("h");`)
	for expectedMessage, value := range map[string]func(excess int) json.RawMessage{
		"5 MB": func(excess int) json.RawMessage {
			return fmt.Appendf(nil, `["%s"]`, strings.Repeat("x", limits.Value-len(`[""]`)+excess))
		},
		"200 levels": func(excess int) json.RawMessage {
			return json.RawMessage(strings.Repeat("[", limits.Nesting+excess) + strings.Repeat("]", limits.Nesting+excess))
		},
	} {
		waitingRun := s.Run("ask", nil)
		s.WaitForStatus(waitingRun, "waiting")
		for tool, args := range map[string]func(json.RawMessage) apptest.Args{
			"data_put":     func(v json.RawMessage) apptest.Args { return apptest.Args{"name": "document", "value": v} },
			"workflow_run": func(v json.RawMessage) apptest.Args { return apptest.Args{"workflow": "flow", "input": v} },
			"hook_resume": func(v json.RawMessage) apptest.Args {
				return apptest.Args{"run_id": waitingRun, "hook": "h", "value": v}
			},
		} {
			assert.Contains(t, s.RequireError("limit_exceeded", tool, args(value(1))).Get("message").Str, expectedMessage, tool)
			if result := s.Call(tool, args(value(0))); tool != "data_put" {
				assert.Equal(t, "object", result.Get("output").Str, tool)
			}
		}
		status, reply := apptest.Post(t, webhook, string(value(1)))
		assert.Equal(t, http.StatusRequestEntityTooLarge, status)
		assert.Contains(t, reply.Get("error.message").Str, expectedMessage)
		_, reply = apptest.Post(t, webhook+"?wait=true", string(value(0)))
		assert.Equal(t, "object", reply.Str, reply.Get("error").Raw)
	}
	assert.Len(t, s.ListRuns("flow"), 4)
}
