package replay_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"croft/app/apptest"
	"croft/internal/seeded"
)

// ledgerProvider counts the POSTs that take effect. A path is the name of a logical write.
type ledgerProvider struct {
	mu          sync.Mutex
	writeCounts map[string]int
	// faults holds what happens to the next request for a path.
	faults map[string]string
}

func (p *ledgerProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fault := p.faults[r.URL.Path]
	if delete(p.faults, r.URL.Path); fault == "refuse" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodPost {
		if p.writeCounts[r.URL.Path]++; fault == "lose reply" {
			panic(http.ErrAbortHandler)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{%q: true}`, path.Base(r.URL.Path))
}

func (p *ledgerProvider) getWriteCount(path string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writeCounts[path]
}

// In a template, $P is the statement's own path prefix and $J a JSON body.
var (
	// matchingTemplates make the same writes in every attempt.
	matchingTemplates = []string{
		`await ctx.api.get("$P/read");`,
		`await ctx.api.get("$P/read").catch(() => {});`,
		`await ctx.api.post("$P/a", $J);`,
		`for (const n of ["a", "b"]) await ctx.api.post("$P/" + n, $J).catch(() => {});`,
		`await Promise.all(["a", "b"].map((n) => ctx.api.post("$P/" + n, $J)));`,
		`await ctx.workflows.run("child", {prefix: "$P", ...$J});`,
		`await ctx.workflows.run("child", {prefix: "$P", ...$J}).catch(() => {});`,
	}
	allTemplates = slices.Concat(matchingTemplates, []string{
		`for (const n of ["a", "b"]) try { await ctx.api.get("$P/read"); await ctx.api.post("$P/" + n, $J); } catch {}`,
		`for (let n = 0; n < 2; n++) try { await ctx.api.post("$P/a", {json: {n, body: $J}}); break; } catch {}`,
		`for (let n = 0, id; n < 2 && !id; n++) try { id = (await ctx.api.post("$P/a", {json: {n}})).body.a; } catch {} await ctx.api.post("$P/b", $J);`,
		`await Promise.all([ctx.api.get("$P/read").then(() => ctx.api.post("$P/a", $J)), ctx.api.post("$P/b", $J)]);`,
		`await ctx.step("$P", () => Math.random()); Math.random();`,
		`JSON.parse("a bug");`,
	})
	matchingBodies = []string{`{json: {}}`, `{json: {id: crypto.randomUUID()}}`}
	allBodies      = append(slices.Clone(matchingBodies), `{json: {at: Math.floor(Date.now() / 1000)}}`, `{json: {at: new Date().toUTCString(), n: Math.random()}}`)
)

const childSource = `await ctx.api.post(input.prefix + "/a", {json: {...input.json, id: crypto.randomUUID()}});
await ctx.api.get(input.prefix + "/read");
await ctx.api.post(input.prefix + "/b", {json: input.json});`

type statement struct{ template, prefix, body string }

// resumeCase is one random workflow and the lineage of its run.
type resumeCase struct {
	*rapid.T
	server   *apptest.Server
	provider *ledgerProvider
	name     string
	// changes means that the code is fixed between attempts, replies get lost, and arguments hold the time.
	changes    bool
	statements []statement
	prefixes   []string
	runIDs     []string
	// allowedRepeats counts the times that a resume has named a write.
	allowedRepeats map[string]int
}

func (c *resumeCase) drawStatement() statement {
	templates, bodies := matchingTemplates, matchingBodies
	if c.changes {
		templates, bodies = allTemplates, allBodies
	}
	c.prefixes = append(c.prefixes, fmt.Sprintf("/%s/%d", c.name, len(c.prefixes)))
	return statement{rapid.SampledFrom(templates).Draw(c.T, "template"), c.prefixes[len(c.prefixes)-1], rapid.SampledFrom(bodies).Draw(c.T, "body")}
}

func (c *resumeCase) writeWorkflow() {
	var lines []string
	for _, s := range c.statements {
		lines = append(lines, strings.NewReplacer("$P", s.prefix, "$J", s.body).Replace(s.template))
	}
	c.Logf("source:\n%s", strings.Join(lines, "\n"))
	c.server.Write(c.name, config, strings.Join(lines, "\n"))
}

func (c *resumeCase) applyFix() {
	index := rapid.IntRange(0, len(c.statements)-1).Draw(c.T, "index")
	switch rapid.SampledFrom([]string{"insert", "arguments", "remove bugs", "swap"}).Draw(c.T, "fix") {
	case "insert":
		c.statements = slices.Insert(c.statements, index, c.drawStatement())
	case "arguments":
		c.statements[index].body = rapid.SampledFrom(allBodies).Draw(c.T, "body")
	case "swap":
		c.statements[0], c.statements[index] = c.statements[index], c.statements[0]
	default:
		for i := range c.statements {
			c.statements[i].template = strings.Replace(c.statements[i].template, "a bug", "1", 1)
		}
	}
	c.writeWorkflow()
}

func (c *resumeCase) drawFaults() {
	kinds := []string{"", "", "", "refuse"}
	if c.changes {
		kinds = append(kinds, "", "", "refuse", "lose reply")
	}
	faults := map[string]string{}
	for _, prefix := range c.prefixes {
		for _, suffix := range []string{"/read", "/a", "/b"} {
			faults[prefix+suffix] = rapid.SampledFrom(kinds).Draw(c.T, prefix+suffix)
		}
	}
	c.provider.mu.Lock()
	defer c.provider.mu.Unlock()
	c.provider.faults = faults
}

// getWritePaths returns the logical writes that a step makes, directly or through its child.
func getWritePaths(step gjson.Result) []string {
	switch step.Get("call").Str {
	case "api.post":
		return []string{step.Get("input.0").Str}
	case "workflows.run":
		return []string{step.Get("input.1.prefix").Str + "/a", step.Get("input.1.prefix").Str + "/b"}
	}
	return nil
}

// answerQuestion answers as a person who has checked with the provider, and who never has a write repeated.
func (c *resumeCase) answerQuestion(runID string, hook gjson.Result) {
	require.True(c, c.changes, "an unchanged workflow was asked: %s", hook.Get("prompt"))
	paths := getWritePaths(c.server.Read(fmt.Sprintf("/runs/%s/steps/%d", runID, hook.Get("step").Int())))
	earlier, _, _ := strings.Cut(hook.Get("prompt").Str, "\nNow: ")
	showsSameWrite := strings.Contains(earlier, `"`+paths[0]+`"`) || strings.Contains(earlier, `"`+path.Dir(paths[0])+`"`)
	actions := []string{"skip"}
	if !slices.ContainsFunc(paths, func(path string) bool { return c.provider.getWriteCount(path) > 0 }) {
		actions = append(actions, "retry", "retry", "fail")
	} else if hook.Get(`schema.properties.action.enum.#(=="reuse")`).Exists() && showsSameWrite {
		actions = append(actions, "reuse", "reuse", "fail")
	}
	action := rapid.SampledFrom(actions).Draw(c.T, "action")
	c.Logf("%s: %s", action, hook.Get("prompt"))
	c.server.Call("hook_resume", args{"run_id": runID, "hook": hook.Get("name").Str, "value": args{"action": action, "value": args{"body": args{"a": true}}}, "wait_seconds": 0})
}

func (c *resumeCase) finishAttempt(id string) {
	c.runIDs = append(c.runIDs, id)
	apptest.WaitUntil(c.server.T, "the attempt to end", func() bool {
		for _, run := range c.server.Read("/runs?status=in_doubt").Get("runs").Array() {
			if hook := c.server.Read("/runs/" + run.Get("run_id").Str).Get("pending_hooks.0"); hook.Exists() {
				c.answerQuestion(run.Get("run_id").Str, hook)
			}
		}
		return c.server.Read("/runs/" + id).Get("ended_at").Exists()
	})
	for _, prefix := range c.prefixes {
		for _, path := range []string{prefix + "/a", prefix + "/b"} {
			require.LessOrEqual(c, c.provider.getWriteCount(path), 1+c.allowedRepeats[path], path)
		}
	}
}

func (c *resumeCase) resumeAnyRun() {
	attempt := rapid.IntRange(0, len(c.runIDs)-1).Draw(c.T, "attempt")
	old := c.server.Read("/runs/" + c.runIDs[attempt])
	step := rapid.IntRange(1, int(old.Get("step_count").Int())+1).Draw(c.T, "step")
	resume := func() (gjson.Result, bool) {
		return c.server.Try("run_resume", args{"run_id": c.runIDs[attempt], "step": step, "wait_seconds": 0})
	}
	resumed, refused := resume()
	isChildReplaced := func() bool {
		return c.changes && strings.Contains(resumed.Get("error.message").Str, "another child in place")
	}
	if refused && !isChildReplaced() {
		require.Equal(c, "replay_mismatch", resumed.Get("error.code").Str, resumed.Raw)
		step = int(resumed.Get("error.details.step").Int())
		resumed, refused = resume()
	}
	if isChildReplaced() {
		return
	}
	require.False(c, refused, resumed.Raw)
	if named := old.Get(fmt.Sprint("steps.", step-1)); named.Get("status").Str != "failed" || named.Get("error.code").Str == "outcome_unknown" {
		for _, path := range getWritePaths(named) {
			c.allowedRepeats[path]++
		}
	}
	c.finishAttempt(resumed.Get("run_id").Str)
}

func checkResumes(t *testing.T, caseCount int, changes bool) {
	server, provider := apptest.New(t), &ledgerProvider{writeCounts: map[string]int{}}
	remote := httptest.NewServer(provider)
	t.Cleanup(remote.Close)
	server.CreateConnection("http", "api", args{"base_url": remote.URL})
	server.Write("child", config, childSource)
	workflowCount := 0
	seeded.Check(t, caseCount, func(t *rapid.T) {
		workflowCount++
		c := &resumeCase{T: t, server: server, provider: provider, name: fmt.Sprint("flow", workflowCount), changes: changes, allowedRepeats: map[string]int{}}
		for range rapid.IntRange(2, 5).Draw(t, "statement count") {
			c.statements = append(c.statements, c.drawStatement())
		}
		c.writeWorkflow()
		c.drawFaults()
		c.finishAttempt(server.Run(c.name, nil))
		for range rapid.IntRange(2, 6).Draw(t, "resume count") {
			if server.Clock.Advance(time.Hour); changes && rapid.Bool().Draw(t, "fixes") {
				c.applyFix()
			}
			c.drawFaults()
			c.resumeAnyRun()
		}
	})
}

func TestNoResumeRepeatsAWriteThatNobodyAskedFor(t *testing.T) { checkResumes(t, 40, true) }

func TestAnUnchangedWorkflowResumesWithNoQuestion(t *testing.T) { checkResumes(t, 25, false) }
