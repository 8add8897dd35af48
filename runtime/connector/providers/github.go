package providers

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"croft/runtime/connector/provider"
)

var nextLink = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)

var githubPaging = provider.Paging{Next: func(response *provider.Response, _ []json.RawMessage) string {
	if link := nextLink.FindStringSubmatch(response.Header.Get("Link")); link != nil {
		return link[1]
	}
	return ""
}}

const (
	githubIssues   = "/repos/{owner}/{repo}/issues"
	githubIssue    = githubIssues + "/{issue_number}"
	githubComments = githubIssue + "/comments"
	githubPulls    = "/repos/{owner}/{repo}/pulls"
)

var (
	issueNumber, perPage = required("issue_number", integer), optional("per_page", integer)
	githubOrder          = fields{optional("state", enum("open", "closed", "all")), optional("sort", text), optional("direction", enum("asc", "desc")), perPage}
	issueFields          = fields{optional("body", text), optional("labels", list(text)), optional("assignees", list(text)), optional("milestone", integer)}
)

func withRepoFields(groups ...fields) fields {
	return append(fields{required("owner", text), required("repo", text)}, slices.Concat(groups...)...)
}

// GitHub works with issues, comments and pull requests.
var GitHub = &provider.Provider{
	Name: "github", Title: "GitHub", Summary: "Issues, comments and pull requests",
	Doc:     "Issues, comments and pull requests.",
	BaseURL: "https://api.github.com", Key: optional("token", text).WithDoc("A personal access token"),
	Prepare: func(connection *provider.Connection, request *http.Request) {
		provider.SetBearerToken(connection, request)
		setDefaultHeader(request, "Accept", "application/vnd.github+json")
		setDefaultHeader(request, "X-GitHub-Api-Version", "2022-11-28")
	},
	ClassifyResponse: classifyGitHubResponse,
	Verify:           verifyGitHub,
	Test:             provider.NewEndpoint(get, "/user"),
	Methods: []*provider.Method{
		newListMethod("list_issues", "Lists issues; those with a pull_request field are pull requests", newGitHubList(githubIssues),
			withRepoFields(fields{optional("labels", texts), optional("assignee", text), optional("creator", text), optional("since", instant)}, githubOrder)...),
		newReadMethod("get_issue", "Gives one issue", provider.NewEndpoint(get, githubIssue, "id"), withRepoFields(fields{issueNumber})...),
		newGitHubCreateMethod("create_issue", "Opens an issue", githubIssues, withRepoFields(fields{required("title", text)}, issueFields)),
		{
			Name: "update_issue", Doc: "Changes, closes or reopens an issue", Safety: provider.Idempotent, Do: provider.NewEndpoint(patch, githubIssue, "id"),
			Args: withRepoFields(fields{issueNumber, optional("title", text), optional("state", enum("open", "closed")), optional("state_reason", text)}, issueFields),
		},
		newListMethod("list_comments", "Lists the comments on an issue or pull request", newGitHubList(githubComments),
			withRepoFields(fields{issueNumber, optional("since", instant), perPage})...),
		newGitHubCreateMethod("create_comment", "Comments on an issue or pull request", githubComments, withRepoFields(fields{issueNumber, required("body", text)})),
		newListMethod("list_pull_requests", "Lists pull requests", newGitHubList(githubPulls), withRepoFields(fields{optional("head", text), optional("base", text)}, githubOrder)...),
		newReadMethod("get_pull_request", "Gives one pull request", provider.NewEndpoint(get, githubPulls+"/{pull_number}", "id"), withRepoFields(fields{required("pull_number", integer)})...),
		newGitHubCreateMethod("create_pull_request", "Opens a pull request", githubPulls,
			withRepoFields(fields{required("title", text), required("head", text), required("base", text), optional("body", text), optional("draft", boolean)})),
		provider.AnyRequest,
	},
}

func newGitHubList(path string) func(*call) (any, error) {
	return func(c *call) (any, error) {
		query := c.Args
		if query.Has("labels") {
			query = query.With("labels", strings.Join(query.Strings("labels"), ","))
		}
		return githubPaging.Get(c, path, query)
	}
}

// newGitHubCreateMethod appends an HTML comment to the body, by which Lookup finds the write.
func newGitHubCreateMethod(name, doc, path string, parameters fields) *provider.Method {
	getMarker := func(c *call) string { return "<!-- croft:" + c.GetWriteID() + " -->" }
	return &provider.Method{
		Name: name, Doc: doc, Args: parameters, Safety: provider.Verifiable,
		OnUnknown: "Looked up by a hidden comment in its body; if it is not found, a person is asked",
		Do: func(c *call) (any, error) {
			return c.CallEndpoint(post, path, c.Args.With("body", c.Args.String("body")+"\n\n"+getMarker(c)), "id")
		},
		Lookup: func(c *call) (any, error) {
			filled, _, err := provider.ExpandPath(path, c.Args)
			if err != nil {
				return nil, err
			}
			query := args{}.With("state", "all").With("per_page", 50).With("since", c.GetLookupStart().UTC().Format(time.RFC3339))
			return githubPaging.Find(c, filled, query, func(item args) (any, error) {
				if strings.Contains(item.String("body"), getMarker(c)) {
					return item, nil
				}
				return nil, nil
			})
		},
	}
}

// classifyGitHubResponse detects rate limits, which GitHub may report as 403.
func classifyGitHubResponse(response *provider.Response, now time.Time) provider.Classification {
	classification := provider.ClassifyStatus(response, now)
	if response.Status != http.StatusForbidden && response.Status != http.StatusTooManyRequests {
		return classification
	}
	delay, exhausted := provider.ParseSeconds(response.Header.Get("Retry-After")), response.Header.Get("X-RateLimit-Remaining") == "0"
	if reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64); delay == 0 && exhausted && err == nil {
		delay = provider.GetDelayUntil(time.Unix(reset, 0), response.Header, now)
	}
	if delay > 0 || exhausted || classification.Outcome == provider.Throttled || strings.Contains(strings.ToLower(response.Object().String("message")), "rate limit") {
		return provider.Classification{Outcome: provider.Throttled, RetryAfter: cmp.Or(delay, time.Minute)}
	}
	return classification
}

func verifyGitHub(webhook provider.Webhook) (provider.Delivery, error) {
	if !matchesSignature("sha256="+signHex(webhook, ""), webhook.Header.Get("X-Hub-Signature-256")) {
		return provider.Delivery{}, errSignatureMismatch
	}
	return provider.Delivery{ID: webhook.Header.Get("X-GitHub-Delivery")}, nil
}
