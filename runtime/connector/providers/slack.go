package providers

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

func newSlackPaging(items string) provider.Paging {
	return provider.Paging{Param: "cursor", Items: items, Next: func(response *provider.Response, _ []json.RawMessage) string {
		return response.Object().Object("response_metadata").String("next_cursor")
	}}
}

var (
	slackChannel = required("channel", text).WithDoc(`An id, or a name such as "#general"`)
	slackMarkup  = optional("markup", text).WithDoc("Slack markup such as <@U123> or <url|label>, sent unescaped before the text. Keep outside data out of it")
	slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackID      = regexp.MustCompile(`^[A-Z][A-Z0-9]{2,}$`)
)

// Slack posts and reads as a bot.
var Slack = &provider.Provider{
	Name: "slack", Title: "Slack", Summary: "Post, upload and read as a bot",
	Doc:     "Posts, uploads and reads as a bot. Its webhook_secret is the app's signing secret.",
	BaseURL: "https://slack.com/api", Key: optional("token", text).WithDoc("A bot token, xoxb-…"),
	OAuth: &provider.OAuth{
		AuthURL: "https://slack.com/oauth/v2/authorize", TokenURL: "https://slack.com/api/oauth.v2.access", Console: "https://api.slack.com/apps",
		Params: map[string]string{"scope": "chat:write,chat:write.public,files:write,channels:read,channels:history,groups:read,groups:history,im:history"},
	},
	ClassifyResponse: classifySlackResponse,
	Verify:           verifySlack,
	Test:             provider.NewEndpoint(post, "/auth.test", "ok"),
	Methods: []*provider.Method{
		{
			Name: "post_message", Doc: "Posts a message", Safety: provider.Verifiable, Do: postSlackMessage, Lookup: findSlackMessage,
			Args: fields{
				slackChannel, optional("text", text).WithDoc("Cannot mention anyone or disguise a link"), slackMarkup,
				optional("blocks", list(record)), optional("thread_ts", text), optional("reply_broadcast", boolean),
				optional("mrkdwn", boolean), optional("unfurl_links", boolean), optional("unfurl_media", boolean), optional("metadata", record),
			},
			Returns:   "{ ok: true; channel: string; ts: string; message: any }",
			OnUnknown: "Looked up by its metadata; if it is not found, a person is asked",
		},
		{
			Name: "upload_file", Doc: "Shares a file in a channel", Do: uploadSlackFile,
			Args: fields{slackChannel, required("file", file), optional("title", text), optional("initial_comment", text), slackMarkup, optional("thread_ts", text)},
		},
		newListMethod("history", "Lists a channel's messages, newest first, or with thread_ts a thread's", func(c *call) (any, error) {
			path, query, err := buildSlackHistoryQuery(c, c.Args)
			if err != nil {
				return nil, err
			}
			return newSlackPaging("messages").Get(c, path, query)
		}, slackChannel, optional("thread_ts", text), optional("oldest", text), optional("latest", text), optional("limit", integer)),
		newListMethod("list_channels", "Lists channels", newSlackPaging("channels").List("/conversations.list"),
			optional("types", text), optional("exclude_archived", boolean), optional("limit", integer)),
		provider.AnyRequest,
	},
}

// classifySlackResponse handles Slack's errors, which have status 200 and ok: false.
func classifySlackResponse(response *provider.Response, now time.Time) provider.Classification {
	if !response.Succeeded() || response.Object().String("ok") != "false" {
		return provider.ClassifyStatus(response, now)
	}
	switch response.Object().String("error") {
	case "invalid_auth", "not_authed", "token_expired", "token_revoked", "account_inactive":
		return provider.Classification{Outcome: provider.Unauthorized}
	case "ratelimited", "rate_limited":
		return provider.Classification{Outcome: provider.Throttled, RetryAfter: provider.ParseSeconds(response.Header.Get("Retry-After"))}
	case "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		return provider.Classification{Outcome: provider.Uncertain}
	}
	return provider.Classification{Outcome: provider.Rejected}
}

// resolveSlackChannel returns the channel's id. Only chat.postMessage accepts a name.
func resolveSlackChannel(c *call) (string, error) {
	channel := c.Args.String("channel")
	if slackID.MatchString(channel) {
		return channel, nil
	}
	query := args{}.With("types", "public_channel,private_channel").With("exclude_archived", true).With("limit", 999)
	id, err := newSlackPaging("channels").Find(c, "/conversations.list", query, func(item args) (any, error) {
		if strings.EqualFold(item.String("name"), strings.TrimPrefix(channel, "#")) {
			return item.String("id"), nil
		}
		return nil, nil
	})
	if errors.Is(err, provider.ErrWriteNotFound) {
		return "", apierror.New(apierror.NotFound, "the Slack app sees no channel named %.80q", channel).WithHint("Invite the app to it, or give the channel's id.")
	} else if err != nil {
		return "", err
	}
	return id.(string), nil
}

func buildSlackHistoryQuery(c *call, query args) (path string, _ args, err error) {
	channel, err := resolveSlackChannel(c)
	query = query.Without("thread_ts").With("channel", channel)
	if c.Args.Has("thread_ts") {
		return "/conversations.replies", query.With("ts", c.Args.String("thread_ts")), err
	}
	return "/conversations.history", query, err
}

// escapeSlackField returns the call's arguments with field escaped for Slack and prefixed by the unescaped markup argument.
func escapeSlackField(c *call, field string) args {
	var parts []string
	if c.Args.Has("markup") {
		parts = append(parts, c.Args.String("markup"))
	}
	if c.Args.Has(field) {
		parts = append(parts, slackEscapes.Replace(c.Args.String(field)))
	}
	if parts == nil {
		return c.Args
	}
	return c.Args.Without("markup").With(field, strings.Join(parts, " "))
}

func postSlackMessage(c *call) (any, error) {
	metadata := c.Args.Object("metadata").WithDefault("event_type", "croft_post")
	metadata = metadata.With("event_payload", metadata.Object("event_payload").With("croft_id", c.GetWriteID()))
	return c.CallEndpoint(post, "/chat.postMessage", escapeSlackField(c, "text").With("metadata", metadata), "ts")
}

func findSlackMessage(c *call) (any, error) {
	path, query, err := buildSlackHistoryQuery(c, args{}.With("include_all_metadata", true).With("limit", 200).With("oldest", c.GetLookupStart().Unix()))
	if err != nil {
		return nil, err
	}
	return newSlackPaging("messages").Find(c, path, query, func(message args) (any, error) {
		if message.Object("metadata").Object("event_payload").String("croft_id") != c.GetWriteID() {
			return nil, nil
		}
		return args{"channel": query["channel"], "ts": message["ts"]}.With("ok", true).With("message", message), nil
	})
}

// uploadSlackFile sends three requests. Only the last makes the file visible.
func uploadSlackFile(c *call) (any, error) {
	handle := c.Args.Files("file")[0]
	channel, err := resolveSlackChannel(c)
	if err != nil {
		return nil, err
	}
	slot, err := c.FetchObject(provider.Request{Method: post, Path: "/files.getUploadURLExternal", SafeToRepeat: true,
		Form: url.Values{"filename": {path.Base(handle.Name)}, "length": {strconv.FormatInt(handle.Size, 10)}}}, "upload_url", "file_id")
	if err != nil {
		return nil, err
	}
	upload := provider.Request{Method: post, URL: slot.String("upload_url"), File: &handle, ContentType: "application/octet-stream", SafeToRepeat: true}
	if _, err := c.Send(upload); err != nil {
		return nil, err
	}
	shared := []map[string]string{{"id": slot.String("file_id"), "title": cmp.Or(c.Args.String("title"), path.Base(handle.Name))}}
	rest := escapeSlackField(c, "initial_comment").Without("channel", "file", "title")
	return c.CallEndpoint(post, "/files.completeUploadExternal", rest.With("channel_id", channel).With("files", shared), "files")
}

func verifySlack(webhook provider.Webhook) (provider.Delivery, error) {
	timestamp := webhook.Header.Get("X-Slack-Request-Timestamp")
	if err := checkSignedTimestamp(webhook, matchesSignature("v0="+signHex(webhook, "v0:"+timestamp+":"), webhook.Header.Get("X-Slack-Signature")), timestamp); err != nil {
		return provider.Delivery{}, err
	}
	event := provider.ParseObject(webhook.Body)
	if event.String("type") == "url_verification" {
		reply, err := json.Marshal(map[string]string{"challenge": event.String("challenge")})
		return provider.Delivery{Reply: reply}, err
	}
	return provider.Delivery{ID: event.String("event_id")}, nil
}
