package examples_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/docs"
)

// snippetChecks has a check for the snippet under each heading of the reference. The workflow is live when it starts.
var snippetChecks = map[string]func(t *testing.T, s *apptest.Server){
	"The workflow SDK": func(t *testing.T, s *apptest.Server) {
		s.Run("flow", args{"above": 10})
		assert.Equal(t, []string{"2"}, outputs(s))
		assert.JSONEq(t, `[{"item": "=lamp", "total": 1200}, {"item": "mug", "total": 12.5}]`, s.Read("/outbox").Get("mails.0.text").Str)
	},
	"Errors": func(t *testing.T, s *apptest.Server) {
		s.Run("flow", nil)
		assert.Equal(t, []string{"Hello"}, outputs(s))
	},
	"Triggers": func(t *testing.T, s *apptest.Server) {
		awaitFirstPoll(s)
		s.Call("records_append", args{"stream": "orders", "rows": []args{{"id": 5, "total": 30}}})
		s.Clock.Advance(5 * time.Minute)
		assert.Equal(t, []string{"30"}, outputs(s))
	},
	"Hooks": func(t *testing.T, s *apptest.Server) {
		id := s.Run("flow", args{"amount": 5})
		url := s.WaitForStatus(id, "waiting").Get("pending_hooks.0.url").Str
		assert.Equal(t, url, s.Read("/outbox").Get("mails.0.text").Str)
		s.Call("hook_resume", args{"run_id": id, "hook": "approve", "value": args{"approve": true}})
		assert.Equal(t, []string{`{"approve":true,"by":"key:Command line"}`}, outputs(s))
	},
	"croft/std": func(t *testing.T, s *apptest.Server) {
		s.Run("flow", args{"html": `<ul><li class="product"><a href="/mug">Mug</a> <span class="price">12.50</span></ul>`})
		require.Equal(t, []string{`[{"name":"Mug","url":"https://shop.example.com/mug","price":12.5}]`}, outputs(s))
	},
}

func TestEverySnippetOfTheReferenceRuns(t *testing.T) {
	snippet := regexp.MustCompile("(?s)```ts\n(.*?)```")
	tried := 0
	for _, section := range regexp.MustCompile(`(?m)^#+ `).Split(docs.SDK, -1) {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range snippet.FindAllStringSubmatch(section, -1) {
			tried++
			t.Run(heading, func(t *testing.T) {
				require.Contains(t, snippetChecks, heading, "add a check for this section's snippet")
				s := apptest.New(t)
				addOrders(s)
				write(s, match[1])
				snippetChecks[heading](t, s)
			})
		}
	}
	assert.Equal(t, len(snippetChecks), tried)
}

// A model reads the reference whole. Text this dense has no fewer than three bytes a token.
func TestTheReferenceStaysUnder8000Tokens(t *testing.T) {
	assert.Less(t, len(docs.SDK)/3, 8000)
}
