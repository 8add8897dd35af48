package providers_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

// providerCase is a provider under test, with the routes of its fake server.
type providerCase struct {
	provider string
	// variant distinguishes two cases for one provider.
	variant string
	// prefix is the path of its base URL.
	prefix   string
	settings func(url string) object
	// key is the setting that an OAuth grant replaces.
	key        string
	credential func(*http.Request) string
	routes     func(*fakeProvider)
	// reject writes an authentication error, and limit a rate limit error with the delay retryAfter.
	reject, limit func(http.ResponseWriter)
	retryAfter    time.Duration
	// examples has one entry per method. The first is a read.
	examples []example
}

type guarantee int

const (
	newReadMethod     guarantee = iota
	paginated                   // a paginated read
	unresolvable                // a person resolves an unknown outcome
	alwaysResolved              // resolved whether or not the write happened
	resolvedIfWritten           // resolved if the write happened, and otherwise by a person
)

// example is one call. FILE in args is replaced by a file handle. The result must contain expected.
type example struct {
	method, args, expected string
	guarantee              guarantee
}

func newRequestExample(expectedGuarantee guarantee) example {
	return example{"request", `{"method":"POST","path":"/other","json":{"a":1}}`, `{"status":200,"body":{"id":"x"}}`, expectedGuarantee}
}

var providerCases = []*providerCase{
	newHTTPCase("", unresolvable), newHTTPCase("Idempotency-Key", alwaysResolved), searchCase, anthropicCase, openAICase,
	googleCase, stripeCase, attioCase, slackCase, microsoftCase, githubCase, mcpCase,
}

func (c *providerCase) newStep(fixture *connectortest.Fixture, e example) *connectortest.Step {
	args := e.args
	if strings.Contains(args, "FILE") {
		args = strings.ReplaceAll(args, "FILE", fixture.PutFile("reports/march.txt", "a,b\n1,2\n"))
	}
	return fixture.NewStep(c.provider+"."+e.method, args)
}

func forEachProvider(t *testing.T, test func(*testing.T, *providerCase)) {
	for _, c := range providerCases {
		t.Run(c.provider+c.variant, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// forEachExample runs test for each example, with one fixture and fake per provider, and clears the recorded effects.
func forEachExample(t *testing.T, kinds []guarantee, test func(*testing.T, *fakeProvider, *connectortest.Step, example)) {
	forEachProvider(t, func(t *testing.T, c *providerCase) {
		fixture, f := startFake(t, c)
		for _, e := range c.examples {
			if slices.Contains(kinds, e.guarantee) {
				f.withLock(func() { f.effects, f.method = map[string]object{}, e.method })
				t.Run(e.method, func(t *testing.T) { test(t, f, c.newStep(fixture, e), e) })
			}
		}
	})
}

var allReads, allWrites = []guarantee{newReadMethod, paginated}, []guarantee{unresolvable, alwaysResolved, resolvedIfWritten}

func requireErrorType[Kind error](t *testing.T, err error) {
	t.Helper()
	_, ok := err.(Kind) //nolint:errorlint // the engine checks only the outermost type
	require.True(t, ok, "got %T: %v", err, err)
	require.NotEmpty(t, apierror.GetCode(err), "%v must have a code", err)
}

// requireRetry requires a Retry error, and returns its delay.
func requireRetry(t *testing.T, err error) time.Duration {
	t.Helper()
	requireErrorType[*effect.Retry](t, err)
	retry, _ := errors.AsType[*effect.Retry](err)
	return retry.After
}

func requireCode(t *testing.T, code string, err error) apierror.Error {
	t.Helper()
	requireErrorType[*apierror.Error](t, err)
	failure := *apierror.ToPublic(err)
	require.Equal(t, code, failure.Code, failure.Message)
	return failure
}

func TestEveryMethodHasAnExample(t *testing.T) {
	covered := map[string]bool{"email.send": true, "web.get": true} // not behind a base URL; each has its own tests
	for _, c := range providerCases {
		for _, e := range c.examples {
			covered[c.provider+"."+e.method] = true
		}
	}
	for _, kind := range providers.All {
		for _, method := range kind.Methods {
			require.True(t, covered[kind.Name+"."+method.Name], "%s.%s", kind.Name, method.Name)
			require.NotEmpty(t, method.DescribeUnknownOutcome(), "%s.%s", kind.Name, method.Name)
		}
	}
}

func TestSuccess(t *testing.T) {
	forEachExample(t, slices.Concat(allReads, allWrites), func(t *testing.T, f *fakeProvider, step *connectortest.Step, e example) {
		result, err := step.Perform()
		require.NoError(t, err)
		requireJSONSubset(t, e.expected, result)
		writes := slices.Contains(allWrites, e.guarantee)
		require.Equal(t, writes, step.MustPlan().Write)
		require.Equal(t, map[bool]int{true: 1}[writes], f.countEffects())
	})
}

func TestConnectionTest(t *testing.T) {
	forEachProvider(t, func(t *testing.T, c *providerCase) {
		fixture, f := startFake(t, c)
		require.NoError(t, fixture.Test(t.Context(), fixture.Operator, connector.Ref{Alias: c.provider}))
		f.withLock(func() { f.token = "another" })
		require.NotEmpty(t, apierror.GetCode(fixture.Test(t.Context(), fixture.Operator, connector.Ref{Alias: c.provider})))
		require.Zero(t, f.countEffects())
	})
}

func TestPaging(t *testing.T) {
	forEachProvider(t, func(t *testing.T, c *providerCase) {
		fixture, f := startFake(t, c)
		for _, e := range c.examples {
			for listed, expected := range map[int]string{0: "", 4: "1234", 5: "12345"} {
				if e.guarantee != paginated {
					continue
				}
				f.withLock(func() { f.itemCount = listed })
				ids, args := "", provider.ParseObject([]byte(e.args))
				for more := true; more; {
					text, _ := json.Marshal(args)
					page := provider.ParseObject([]byte(fixture.MustCall(c.provider+"."+e.method, string(text))))
					require.True(t, page.Has("items"), e.method)
					for _, item := range page.Objects("items") {
						ids += item.String("id")
					}
					args["cursor"], more = page["next_cursor"], page.Has("next_cursor")
				}
				require.Equal(t, expected, ids, e.method)
			}
		}
	})
}

var faults = map[string]fault{
	"reply lost": func(w http.ResponseWriter, _ *http.Request, act func()) { act(); closeConnection(w) },
	"500":        func(w http.ResponseWriter, _ *http.Request, act func()) { act(); respondWith(500, []byte("oops"))(w) },
	"408":        func(w http.ResponseWriter, _ *http.Request, act func()) { act(); respondWith(408, nil)(w) },
	"reply cut short": func(w http.ResponseWriter, _ *http.Request, act func()) {
		act()
		respondWith(200, []byte(`{"id":`), "Content-Length", "500")(w)
	},
	"malformed reply": func(w http.ResponseWriter, _ *http.Request, act func()) {
		act()
		respondWith(200, []byte(`<html>Sign in`))(w)
	},
}

// takesAnyBody reports whether a 2xx is success for this call, whatever its body.
func takesAnyBody(f *fakeProvider, e example) bool {
	return f.testCase.provider == "http" || e.method == "request" || e.method == "mail_send"
}

func TestAFailedReadIsRetried(t *testing.T) {
	for name, injected := range faults {
		t.Run(name, func(t *testing.T) {
			forEachExample(t, allReads, func(t *testing.T, f *fakeProvider, step *connectortest.Step, e example) {
				f.injectFault(f.testCase == mcpCase, injected)
				_, err := step.Perform()
				if name == "malformed reply" && takesAnyBody(f, e) {
					require.NoError(t, err)
					return
				}
				require.Zero(t, requireRetry(t, err))
				result, err := step.Perform()
				require.NoError(t, err)
				requireJSONSubset(t, e.expected, result)
			})
		})
	}
}

func TestCompletedWriteIsNeverRepeated(t *testing.T) {
	for name, injected := range faults {
		t.Run(name, func(t *testing.T) {
			forEachExample(t, allWrites, func(t *testing.T, f *fakeProvider, step *connectortest.Step, e example) {
				f.injectFault(true, injected)
				_, err := step.Perform()
				if name == "malformed reply" && takesAnyBody(f, e) {
					require.NoError(t, err)
					return
				}
				requireErrorType[*effect.Unknown](t, err)
				require.Equal(t, e.guarantee == unresolvable, step.MustPlan().Resolve == nil)
				if e.guarantee != unresolvable {
					result, err := step.Resolve()
					require.NoError(t, err)
					requireJSONSubset(t, e.expected, result)
				}
				require.Equal(t, 1, f.countEffects())
			})
		})
	}
}

func TestLostWriteRequest(t *testing.T) {
	forEachExample(t, []guarantee{alwaysResolved, resolvedIfWritten}, func(t *testing.T, f *fakeProvider, step *connectortest.Step, e example) {
		f.injectFault(true, func(w http.ResponseWriter, _ *http.Request, _ func()) { closeConnection(w) })
		_, err := step.Perform()
		requireErrorType[*effect.Unknown](t, err)
		result, err := step.Resolve()
		if e.guarantee == resolvedIfWritten {
			requireErrorType[*effect.Unknown](t, err)
			require.Zero(t, f.countEffects())
			return
		}
		require.NoError(t, err)
		requireJSONSubset(t, e.expected, result)
		require.Equal(t, 1, f.countEffects())
	})
}

func TestRejectionDuringResolveIsInDoubt(t *testing.T) {
	forEachExample(t, []guarantee{alwaysResolved, resolvedIfWritten}, func(t *testing.T, f *fakeProvider, step *connectortest.Step, _ example) {
		f.injectFault(true, faults["reply lost"])
		_, _ = step.Perform()
		f.stubNextResponse(403, object{"message": "not allowed"})
		_, err := step.Resolve()
		requireErrorType[*effect.Doubt](t, err)
	})
}

func TestRateLimit(t *testing.T) {
	forEachExample(t, slices.Concat(allReads, allWrites), func(t *testing.T, f *fakeProvider, step *connectortest.Step, e example) {
		f.injectFault(f.testCase == mcpCase || slices.Contains(allWrites, e.guarantee), func(w http.ResponseWriter, _ *http.Request, _ func()) { f.testCase.limit(w) })
		_, err := step.Perform()
		require.Equal(t, f.testCase.retryAfter, requireRetry(t, err))
		require.Zero(t, f.countEffects())
		_, err = step.Perform()
		require.NoError(t, err)
	})
}

func TestUnreachableProviderIsRetried(t *testing.T) {
	forEachExample(t, allWrites, func(t *testing.T, f *fakeProvider, step *connectortest.Step, _ example) {
		f.Close()
		_, err := step.Perform()
		requireErrorType[*effect.Retry](t, err)
	})
}

func TestARejectedCredential(t *testing.T) {
	forEachProvider(t, func(t *testing.T, c *providerCase) {
		fixture, f := startFake(t, c)
		f.withLock(func() { f.token = renewedToken })
		_, err := c.newStep(fixture, c.examples[0]).Perform()
		issues, _ := fixture.ListIssues(fixture.Workflow, []string{c.provider})
		if c.provider == "http" { // a 401 may apply to only one path
			requireCode(t, provider.HTTPError, err)
			require.Empty(t, issues)
			return
		}
		requireCode(t, provider.NeedsReauth, err)
		require.Equal(t, connector.StatusNeedsReauth, issues[0].Status)
		if providers.FindByName(c.provider).OAuth == nil {
			return
		}
		granted := c.settings(f.URL)
		delete(granted, c.key)
		maps.Copy(granted, object{"access_token": token, "refresh_token": "refresh-SECRET", "client_id": "croft", "token_url": f.URL + "/token"})
		for _, e := range c.examples {
			fixture.AddConnection(c.provider, granted)
			f.withLock(func() { clear(f.effects) })
			result, err := c.newStep(fixture, e).Perform()
			require.NoError(t, err, "%s refreshes and tries again", e.method)
			requireJSONSubset(t, e.expected, result)
			require.LessOrEqual(t, f.countEffects(), 1)
		}
		fixture.RequireNotStored("SECRET")
	})
}

func TestARevokedConnection(t *testing.T) {
	forEachProvider(t, func(t *testing.T, c *providerCase) {
		fixture, f := startFake(t, c)
		_, err := c.newStep(fixture, c.examples[0]).Perform()
		require.NoError(t, err)
		before := f.getLastRequest()
		require.NoError(t, fixture.Revoke(fixture.Operator, connector.Ref{Alias: c.provider}))
		_, err = c.newStep(fixture, c.examples[0]).Perform()
		requireCode(t, connector.ConnectionNotFound, err)
		require.Same(t, before, f.getLastRequest())
	})
}

func TestAnEchoedSecret(t *testing.T) {
	echo := "bad key " + token + " " + url.QueryEscape(token) + " " + base64.StdEncoding.EncodeToString([]byte("Bearer "+token))
	forEachProvider(t, func(t *testing.T, c *providerCase) {
		fixture, f := startFake(t, c)
		for _, code := range []int{400, 500} {
			f.injectFault(c == mcpCase, func(w http.ResponseWriter, _ *http.Request, _ func()) {
				respondWith(code, object{"error": object{"message": echo}}, "X-Echo", echo)(w)
			})
			_, err := c.newStep(fixture, c.examples[0]).Perform()
			failure, _ := errors.AsType[*apierror.Error](err)
			shown, _ := json.Marshal(failure)
			require.Contains(t, failure.Message, "bad key [redacted]")
			require.NotContains(t, string(shown)+err.Error(), "SECRET")
			require.NotContains(t, string(shown), echo[len(echo)-20:len(echo)-4])
		}
		listed, _ := fixture.List(fixture.Workflow)
		shown, _ := json.Marshal(listed)
		require.NotContains(t, string(shown), "SECRET")
		fixture.RequireNotStored("SECRET")
	})
}
