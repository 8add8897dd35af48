package engine_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
)

func TestALargeIntegerReachesTheCodeAsAStringAndLeavesAsANumber(t *testing.T) {
	const digits = "7311234567890123457"
	s := apptest.New(t)
	newProvider(s, nil, func(w http.ResponseWriter, r *http.Request, _ int) bool {
		if r.Method != http.MethodGet {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"id": ` + digits + `}`))
		return true
	})
	value := args{"id": json.Number(digits)}
	s.Call("data_put", args{"name": "order", "value": value})
	s.Write("child", `input: {properties: {id: {type: "integer"}}}`, `return JSON.rawJSON(input.id);`)
	s.Write("flow", usesAPI+`, input: {properties: {id: {type: "string"}}}`, `const literal = await ctx.step("literal", () => JSON.rawJSON(input.id));
const answer = await ctx.hook<any>("answer");
return [input.id, answer.id, (await ctx.data.get("order")).id, (await ctx.api.get("/")).body.id,
  await ctx.workflows.run("child", input), (await ctx.api.post("/", {json: {id: literal}})).body.sent];`)
	id := s.Run("flow", value)
	s.WaitForStatus(id, "waiting")
	s.Restart(0)
	output := s.Call("hook_resume", args{"run_id": id, "hook": "answer", "value": value}).Get("output").Raw
	assert.Equal(t, strings.ReplaceAll(`["N","N","N","N",N,"{\"id\":N}"]`, "N", digits), output)
}

func TestSizesAreUTF8BytesNotEscapedJSON(t *testing.T) {
	s := apptest.New(t)
	markup := strings.Repeat("<td>\"a\"</td>\n", 350_000)
	newProvider(s, nil, func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		w.Header().Set("Content-Type", "text/html")
		_, _ = w.Write([]byte(markup))
		return true
	})
	s.Write("flow", usesAPI, `const {body} = await ctx.api.post("/");
await ctx.data.put("page", await ctx.step("copy", () => body));
const tooLarge = await ctx.step("too large", () => body + body).catch((error) => error.code);
return [(await ctx.data.get("page")).length, tooLarge];`)
	output := s.WaitForStatus(s.Run("flow", nil), "completed").Get("output")
	assert.EqualValues(t, len(markup), output.Get("0").Int())
	assert.Equal(t, "limit_exceeded", output.Get("1").Str)
}
