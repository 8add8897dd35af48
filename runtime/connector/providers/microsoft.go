package providers

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/internal/mail"
	"croft/runtime/connector/provider"
)

// maxGraphAttachmentBytes is the most that fits in one Graph request as base64.
const maxGraphAttachmentBytes = 3 * limits.MB

var (
	graphPaging = provider.Paging{Items: "value", Next: func(response *provider.Response, _ []json.RawMessage) string {
		return response.Object().String("@odata.nextLink")
	}}
	odata = fields{optional("filter", text), optional("select", text), optional("orderby", text), optional("top", integer)}
)

// Microsoft works with Outlook's mail and calendar through Graph.
var Microsoft = &provider.Provider{
	Name: "microsoft", Title: "Microsoft 365", Summary: "Outlook mail and calendar",
	Doc:     "Outlook mail and calendar. OData options are written without their $.",
	BaseURL: "https://graph.microsoft.com/v1.0",
	OAuth: &provider.OAuth{
		AuthURL: "https://login.microsoftonline.com/common/oauth2/v2.0/authorize", TokenURL: "https://login.microsoftonline.com/common/oauth2/v2.0/token",
		Params: map[string]string{"scope": "offline_access User.Read Mail.ReadWrite Mail.Send Calendars.ReadWrite", "prompt": "select_account"},
		PKCE:   true, Console: "https://entra.microsoft.com",
	},
	Prepare: func(connection *provider.Connection, request *http.Request) {
		provider.SetBearerToken(connection, request)
		request.Header.Add("Prefer", `IdType="ImmutableId"`) // otherwise an id changes when its mail is sent or moved
	},
	Test: provider.NewEndpoint(get, "/me", "id"),
	Methods: []*provider.Method{
		newListMethod("mail_list", "Lists the mail in a folder; by default the inbox", func(c *call) (any, error) {
			return graphPaging.Get(c, "/me/mailFolders/{folder}/messages", prefixODataOptions(c.Args.WithDefault("folder", "inbox")))
		}, append(fields{optional("folder", text), optional("search", text)}, odata...)...),
		newReadMethod("mail_get", "Gives one mail", provider.NewEndpoint(get, "/me/messages/{id}", "id"), required("id", text)),
		{
			Name: "mail_send", Doc: "Sends a mail, with up to 3 MB of attachments", Args: mailArgs, Returns: "{ id: string }",
			Safety: provider.Verifiable, Do: sendGraphMail, Lookup: findSentGraphMail,
			OnUnknown: "It is sent from a draft whose id is recorded first, and looked up by that; if it is still a draft, a person is asked",
		},
		newListMethod("calendar_list", "Lists the events between two times, with recurring ones expanded", func(c *call) (any, error) {
			return graphPaging.Get(c, "/me/calendarView", prefixODataOptions(c.Args))
		}, append(fields{required("startDateTime", instant), required("endDateTime", instant)}, odata...)...),
		{
			Name: "calendar_create", Doc: "Makes an event, and invites its attendees", AllowsExtraFields: true, Safety: provider.Keyed,
			Args: fields{
				required("subject", text), required("start", record).WithDoc("{dateTime, timeZone}"), required("end", record),
				optional("body", record), optional("location", record), optional("attendees", list(record)),
			},
			OnUnknown: "Repeated under the same transactionId; after 23 hours a person is asked",
			Do: func(c *call) (any, error) {
				return c.CallEndpoint(post, "/me/events", c.Args.WithDefault("transactionId", c.GetWriteID()), "id")
			},
		},
		provider.AnyRequest,
	},
}

func prefixODataOptions(given args) args {
	if words := given.String("search"); words != "" && !strings.HasPrefix(words, `"`) {
		given = given.With("search", `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(words)+`"`)
	}
	for _, name := range []string{"filter", "select", "orderby", "top", "search"} {
		if given.Has(name) {
			given = given.Without(name).With("$"+name, given[name])
		}
	}
	return given
}

func sendGraphMail(c *call) (any, error) {
	id := c.Attempt.Note
	if id == "" {
		message, err := buildGraphMessage(c)
		if err != nil {
			return nil, err
		}
		draft, err := c.FetchObject(provider.Request{Method: post, Path: "/me/messages", JSON: message, SafeToRepeat: true}, "id")
		if err != nil {
			return nil, err
		}
		id = draft.String("id")
		if err := c.Attempt.SaveNote(id); err != nil {
			return nil, err
		}
	}
	_, err := c.Send(provider.Request{Method: post, Path: "/me/messages/" + url.PathEscape(id) + "/send"})
	return map[string]string{"id": id}, err
}

func findSentGraphMail(c *call) (any, error) {
	id := c.Attempt.Note
	if id == "" { // no draft was recorded, so none was sent
		return sendGraphMail(c)
	}
	message, err := c.CallEndpoint(get, "/me/messages/{id}", args{}.With("id", id).With("$select", "isDraft"), "isDraft")
	// While it moves to Sent Items, a mail is briefly still a draft, and then not found.
	if getHTTPStatus(err) == http.StatusNotFound || message.Bool("isDraft") {
		return nil, provider.ErrWriteNotFound
	}
	return map[string]string{"id": id}, err
}

func buildGraphMessage(c *call) (args, error) {
	message, err := BuildMessage(c)
	if err != nil {
		return nil, err
	}
	body := map[string]string{"contentType": "Text", "content": message.Text}
	if message.HTML != "" {
		body = map[string]string{"contentType": "HTML", "content": message.HTML}
	}
	attachments, total := []map[string]any{}, 0
	for _, attached := range message.Attachments {
		if total += len(attached.Content); total > maxGraphAttachmentBytes {
			return nil, apierror.Limit("the attachments together are past the limit of %d MB for Microsoft mail", maxGraphAttachmentBytes/limits.MB)
		}
		attachments = append(attachments, map[string]any{
			"@odata.type": "#microsoft.graph.fileAttachment", "name": attached.Name,
			"contentType": cmp.Or(attached.ContentType, "application/octet-stream"), "contentBytes": attached.Content,
		})
	}
	composed := args{}.With("subject", message.Subject).With("body", body).With("attachments", attachments)
	for field, entries := range map[string][]string{"toRecipients": message.To, "ccRecipients": message.Cc, "bccRecipients": message.Bcc, "replyTo": {message.ReplyTo}} {
		addresses, _ := mail.ParseAddresses(entries...)
		recipients := []map[string]any{}
		for _, address := range addresses {
			recipients = append(recipients, map[string]any{"emailAddress": map[string]string{"name": address.Name, "address": address.Address}})
		}
		composed = composed.With(field, recipients)
	}
	return composed, nil
}
