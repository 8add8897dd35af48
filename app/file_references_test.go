package app_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/assets/file"
	"croft/kv"
)

func TestMain(m *testing.M) { apptest.Main(m) }

func TestReferencedContentIsKept(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `connections: ["email"], on_failure: "ignore"`, `
		const file = await ctx.files.put("report", input.holder);
		if (input.holder === "waiting") await ctx.hook("go");
		if (input.holder === "failed") throw new Error("no");
		if (input.holder === "document") await ctx.data.put("kept", file);
		if (input.holder === "mail") await ctx.email.send({ to: "me@example.com", subject: "s", text: "t", attachments: [file] });`)
	for _, holder := range []string{"waiting", "failed", "document", "mail", "nothing", "name"} {
		s.Call("workflow_run", apptest.Args{"workflow": "flow", "input": apptest.Args{"holder": holder}})
	}
	s.Clock.Advance(2 * file.UnlinkedRetention)
	require.NoError(t, s.Files.Sweep(t.Context(), s.Access.Workspace(), s.Clock.Now().Add(-file.UnlinkedRetention), s.FindFileReferences))
	assert.ElementsMatch(t, []string{"waiting", "failed", "document", "mail", "name"}, readStoredContents(s))

	s.Clock.Advance(30 * 24 * time.Hour)
	apptest.WaitUntil(t, "the hourly sweep", func() bool {
		s.Clock.Advance(time.Hour)
		return len(readStoredContents(s)) < 5
	})
	assert.ElementsMatch(t, []string{"waiting", "document", "mail", "name"}, readStoredContents(s))
}

func TestContentThatARowOrACursorReferencesIsKept(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `
		const file = await ctx.files.put("report", input.holder);
		if (input.holder === "json") await ctx.records.append("reports", [{ file: JSON.stringify(file) }]);
		if (input.holder === "fields") await ctx.records.append("report-fields", [file]);`)
	save := func(holder string) {
		s.Call("workflow_run", apptest.Args{"workflow": "flow", "input": apptest.Args{"holder": holder}})
	}
	save("cursor")
	s.Write("poller", `triggers: [{poll: {every: "1 hour", key: String,
		fetch: async (ctx, cursor) => ({items: [], cursor: cursor ?? await ctx.files.get("report")})}}]`, "")
	apptest.WaitUntil(t, "the first poll", func() bool { return s.Read("/workflows/poller").Get("envelope.triggers.0.last_poll").Exists() })
	for _, holder := range []string{"json", "fields", "nothing", "name"} {
		save(holder)
	}
	sweepFiles := func() {
		require.NoError(t, s.Files.Sweep(t.Context(), s.Access.Workspace(), s.Clock.Now().Add(time.Second), s.FindFileReferences))
	}
	sweepFiles()
	assert.ElementsMatch(t, []string{"cursor", "json", "fields", "name"}, readStoredContents(s))

	require.NoError(t, s.DB.Update(func(tx *kv.Tx) error {
		_, err := s.Records.DeleteStream(tx, s.Access, "reports")
		return err
	}))
	sweepFiles()
	assert.ElementsMatch(t, []string{"cursor", "fields", "name"}, readStoredContents(s))
}

func readStoredContents(s *apptest.Server) (contents []string) {
	names, _ := filepath.Glob(filepath.Join(s.DataDir, "files", "*", "*"))
	for _, name := range names {
		if content, err := os.ReadFile(name); err == nil {
			contents = append(contents, string(content))
		}
	}
	return contents
}
