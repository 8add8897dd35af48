package providers

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"croft/internal/limits"
	"croft/runtime/connector/provider"
)

const (
	gmailUser     = "/gmail/v1/users/me"
	gmailMessages = gmailUser + "/messages"
	// gmailWriteIDHeader is a custom header, because Gmail may replace Message-ID.
	gmailWriteIDHeader = "X-Croft-Id"
	// gmailOnUnknown is Method.OnUnknown for both methods that create a mail.
	gmailOnUnknown = "Looked up by its " + gmailWriteIDHeader + " header; if it is not found, a person is asked"
)

var (
	gmailID   = required("id", text)
	gmailArgs = slices.Concat(mailArgs, fields{
		optional("threadId", text), optional("in_reply_to", text).WithDoc("The message_id of the mail that this answers"),
	})
	gmailMethods = []*provider.Method{
		newListMethod("gmail_list", "Lists the ids of the mails that match a Gmail search, newest first", newGooglePaging("messages").List(gmailMessages),
			optional("q", text), optional("labelIds", list(text)), optional("maxResults", integer), optional("includeSpamTrash", boolean)),
		{
			Name: "gmail_get", Doc: "Gives one mail, with its bodies decoded", Args: fields{gmailID}, Safety: provider.Read, Do: getGmailMessage,
			Returns: "{ id: string; threadId: string; labelIds: string[]; snippet: string; internalDate: string; from: string; to: string; cc: string; " +
				"subject: string; date: string; message_id: string; headers: Record<string, string>; text: string; html: string; " +
				"attachments: { attachmentId: string; filename: string; mimeType: string; size: number }[] }",
		},
		{
			Name: "gmail_attachment", Doc: "Gives an attachment as a file handle", Safety: provider.Read, Returns: "FileHandle",
			Args: fields{gmailID, required("attachmentId", text), required("filename", text), optional("mimeType", text)},
			Do: func(c *call) (any, error) {
				content, err := readGmailPart(c, c.Args)
				if err != nil {
					return nil, err
				}
				return c.SaveFile(sanitizeFileName(c.Args.String("filename")), c.Args.String("mimeType"), bytes.NewReader(content))
			},
		},
		{
			Name: "gmail_send", Doc: "Sends a mail", Args: gmailArgs, Returns: "{ id: string; threadId: string }",
			Safety: provider.Verifiable, OnUnknown: gmailOnUnknown,
			Do:     func(c *call) (any, error) { return uploadGmailMessage(c, gmailMessages+"/send", getGmailThread(c)) },
			Lookup: func(c *call) (any, error) { return findGmailWrite(c, "messages", args{}.With("labelIds", "SENT")) },
		},
		{
			Name: "gmail_draft", Doc: "Saves a draft", Args: gmailArgs, Returns: "{ id: string; message: { id: string; threadId: string } }",
			Safety: provider.Verifiable, OnUnknown: gmailOnUnknown,
			Do: func(c *call) (any, error) {
				return uploadGmailMessage(c, gmailUser+"/drafts", args{}.With("message", getGmailThread(c)))
			},
			Lookup: func(c *call) (any, error) { return findGmailWrite(c, "drafts", args{}) },
		},
		{Name: "gmail_labels", Doc: "Lists labels, with their ids", Safety: provider.Read, Returns: provider.PageType, Do: newGooglePaging("labels").List(gmailUser + "/labels")},
		{
			Name: "gmail_label", Doc: "Adds labels to a mail, or removes them", Safety: provider.Idempotent, Do: modifyGmailLabels,
			Args: fields{gmailID, optional("addLabelIds", list(text)), optional("removeLabelIds", list(text))},
		},
		{
			Name: "gmail_archive", Doc: "Takes a mail out of the inbox", Args: fields{gmailID}, Safety: provider.Idempotent,
			Do: func(c *call) (any, error) {
				c.Args = c.Args.With("removeLabelIds", []string{"INBOX"})
				return modifyGmailLabels(c)
			},
		},
	}
	modifyGmailLabels = provider.NewEndpoint(post, gmailMessages+"/{id}/modify", "id")
)

func getGmailThread(c *call) args {
	if c.Args.Has("threadId") {
		return args{"threadId": c.Args["threadId"]}
	}
	return args{}
}

func uploadGmailMessage(c *call, path string, metadata args) (any, error) {
	message, err := BuildMessage(c)
	if err != nil {
		return nil, err
	}
	message.ID, message.Headers = c.GetWriteID()+"@mail.gmail.com", map[string]string{gmailWriteIDHeader: c.GetWriteID()}
	if answered := c.Args.String("in_reply_to"); answered != "" {
		message.Headers["In-Reply-To"], message.Headers["References"] = answered, answered
	}
	content, err := message.EncodeMIME()
	if err != nil {
		return nil, err
	}
	boundary := rand.Text()
	described, _ := json.Marshal(metadata)
	const parts = "--%[1]s\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n%s\r\n--%[1]s\r\nContent-Type: message/rfc822\r\n\r\n%[3]s\r\n--%[1]s--\r\n"
	return c.FetchObject(provider.Request{
		Method: post, Path: "/upload" + path + "?uploadType=multipart", ContentType: "multipart/related; boundary=" + boundary,
		Body: fmt.Appendf(nil, parts, boundary, described, content),
	}, "id")
}

// findGmailWrite reads the headers of each recent mail, because Gmail cannot search by a custom header.
func findGmailWrite(c *call, collection string, query args) (any, error) {
	query = query.With("q", "after:"+strconv.FormatInt(c.GetLookupStart().Unix(), 10)).With("maxResults", 20)
	return newGooglePaging(collection).Find(c, gmailUser+"/"+collection, query, func(item args) (any, error) {
		id := item["id"]
		if item.Has("message") {
			id = item.Object("message")["id"]
		}
		message, err := c.CallEndpoint(get, gmailMessages+"/{id}", args{"id": id}.With("format", "metadata").With("metadataHeaders", gmailWriteIDHeader), "id")
		if parseGmailHeaders(message.Object("payload"))[strings.ToLower(gmailWriteIDHeader)] == c.GetWriteID() {
			return item, nil
		} else if getHTTPStatus(err) == http.StatusNotFound { // deleted since it was listed
			return nil, nil
		}
		return nil, err
	})
}

func parseGmailHeaders(part args) map[string]string {
	headers := map[string]string{}
	for _, header := range slices.Backward(part.Objects("headers")) {
		headers[strings.ToLower(header.String("name"))] = header.String("value")
	}
	return headers
}

func getGmailMessage(c *call) (any, error) {
	message, err := c.CallEndpoint(get, gmailMessages+"/{id}", c.Args, "id", "payload")
	if err != nil {
		return nil, err
	}
	bodies, attachments := map[string]string{}, []args{}
	for parts := []args{message.Object("payload")}; len(parts) > 0; {
		part := parts[0]
		parts = append(part.Objects("parts"), parts[1:]...)
		body, kind := part.Object("body"), part.String("mimeType")
		if part.String("filename") != "" {
			attachments = append(attachments, args{"attachmentId": body["attachmentId"], "filename": part["filename"], "mimeType": part["mimeType"], "size": body["size"]})
		} else if kind == "text/plain" || kind == "text/html" {
			content, err := readGmailPart(c, body.With("id", message["id"]))
			if err != nil {
				return nil, err
			}
			// Gmail often converts a body to UTF-8 and leaves the old charset in its header.
			if !utf8.Valid(content) {
				content = []byte(provider.DecodeText(content, parseGmailHeaders(part)["content-type"]))
			}
			bodies[kind] += string(content)
		}
	}
	headers := parseGmailHeaders(message.Object("payload"))
	message = message.Without("payload").WithDefault("labelIds", []string{}).With("headers", headers).With("attachments", attachments)
	for _, name := range []string{"from", "to", "cc", "subject", "date", "message-id"} {
		message = message.With(strings.ReplaceAll(name, "-", "_"), headers[name])
	}
	return message.With("text", bodies["text/plain"]).With("html", bodies["text/html"]), nil
}

// readGmailPart returns a part's bytes from its data or its attachmentId.
func readGmailPart(c *call, body args) ([]byte, error) {
	if body.Has("attachmentId") {
		request, err := c.BuildRequest(get, gmailMessages+"/{id}/attachments/{attachmentId}", args{"id": body["id"], "attachmentId": body["attachmentId"]})
		if err != nil {
			return nil, err
		}
		body = args{}
		request.Stream = func(reply io.Reader) error { return json.NewDecoder(io.LimitReader(reply, limits.File)).Decode(&body) }
		if _, err := c.Send(request); err != nil {
			return nil, err
		}
	}
	content, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(body.String("data"), "="))
	if err != nil {
		return nil, c.ClassifyTransportError(err, false)
	}
	return content, nil
}
