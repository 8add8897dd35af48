package mcp_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/mcp"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestTransfersEnforceScopes(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `await ctx.hook("go");`)
	hook := s.WaitForStatus(s.Run("flow", nil), "waiting").Get("pending_hooks.0.url").Str
	s.Call("records_append", apptest.Args{"stream": "links", "rows": []apptest.Args{{"n": 1, "the url": hook}}})
	send := func(method, workspace string, scopes ...account.Scope) outcome {
		keyHolder := principal{browser: http.DefaultClient, bearer: accounttest.Key(t, s.DB, workspace, scopes...)}
		return keyHolder.sendRequest(t, method, s.URL+mcp.TransferPath+apptest.Scope+"/links")
	}
	assert.Contains(t, send(http.MethodGet, apptest.Scope, account.DataRead, account.RunsWrite).text, hook)
	assert.Regexp(t, `n,the url\s+1,\S+/crhk_x+\s*$`, send(http.MethodGet, apptest.Scope, account.DataRead).text)
	assert.Contains(t, send(http.MethodGet, apptest.Scope, account.DataWrite).text, account.InsufficientScope)
	assert.Contains(t, send(http.MethodPost, apptest.Scope, account.DataRead).text, account.InsufficientScope)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		assert.Equal(t, "not_found", send(method, "rival/main", account.AllScopes...).code)
	}
}

func TestEveryWayToAppendRefusesATypeConflictUnlessItWidens(t *testing.T) {
	s := apptest.New(t)
	for _, stream := range []string{"tool", "workflow", "http"} {
		s.Call("records_append", apptest.Args{"stream": stream, "rows": []apptest.Args{{"total": 10.5}}})
	}
	rows := []apptest.Args{{"total": "unknown"}}
	assert.Contains(t, s.RequireError("type_conflict", "records_append", apptest.Args{"stream": "tool", "rows": rows}).Raw, "unknown")
	s.Call("records_append", apptest.Args{"stream": "tool", "rows": rows, "widen": true})

	s.Write("flow", "", `
		const error = await ctx.records.append("workflow", input.rows).catch((error) => error);
		await ctx.records.append("workflow", input.rows, { widen: true });
		return [error.code, error.details.row, error.details.column];`)
	run := s.WaitForStatus(s.Run("flow", apptest.Args{"rows": rows}), "completed")
	assert.JSONEq(t, `["type_conflict", 1, "total"]`, run.Get("output").Raw)

	key := accounttest.Key(t, s.DB, apptest.Scope, account.DataWrite)
	for _, c := range [][2]string{{"", "type_conflict"}, {"widen=maybe", "true or false"}, {"wide=true", "unknown query parameter"}, {"widen=true", `"appended":1`}} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+mcp.TransferPath+apptest.Scope+"/http?"+c[0], strings.NewReader("total\nunknown\n"))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Contains(t, string(body), c[1])
	}
	for _, stream := range []string{"tool", "workflow", "http"} {
		assert.Equal(t, `["10.5","unknown"]`, s.Call("records_query", apptest.Args{"sql": "FROM " + stream}).Get("rows.#.total").Raw, stream)
	}
}

func TestALargeIntegerInAnAppendIsStoredExactly(t *testing.T) {
	s := apptest.New(t)
	s.Call("records_append", apptest.Args{"stream": "ids", "rows": json.RawMessage(`[{"id": 7311234567890123457}]`)})
	s.Call("records_append", apptest.Args{"stream": "ids", "rows": json.RawMessage(`[{"id": "7311234567890123458"}]`)})
	result := s.Call("records_query", apptest.Args{"sql": "FROM ids WHERE id >= ?", "params": json.RawMessage(`[7311234567890123457]`)})
	assert.JSONEq(t, `[["BIGINT"], ["7311234567890123457", "7311234567890123458"]]`, result.Get("[types,rows.#.id]").Raw)
}

func TestLargeAppendsAreStoredCompletely(t *testing.T) {
	s := apptest.New(t)
	rows := make([]apptest.Args, 2000)
	for i := range rows {
		rows[i] = apptest.Args{"n": i, "rows": `"]é`}
	}
	s.Call("records_append", apptest.Args{"stream": "many", "rows": rows})
	s.Call("data_put", apptest.Args{"name": "many", "value": apptest.Args{"rows": rows}})
	rows[1999] = apptest.Args{"n": []int{1}}
	assert.Contains(t, s.RequireError("invalid_argument", "records_append", apptest.Args{"stream": "many", "rows": rows}).Raw, "row 2000")
	assert.JSONEq(t, `[{"n": 1999000, "text": "\"]é"}]`, s.Call("records_query", apptest.Args{"sql": `SELECT sum(n) AS n, max("rows") AS text FROM many`}).Get("rows").Raw)
	assert.NotContains(t, s.Read("/data/many").Raw, "lifted")
}
