package providers_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/mail/mailtest"
)

const sheet = `{"spreadsheetId":"s1","range":"Q1/Q2!A:B"`

var googleCase = &providerCase{
	provider: "google", credential: getBearerToken,
	settings: func(url string) object { return object{"base_url": url, "access_token": token} },
	reject:   respondWith(401, object{"error": object{"code": 401, "status": "UNAUTHENTICATED"}}),
	limit:    respondWith(403, object{"error": object{"errors": []object{{"domain": "usageLimits", "reason": "userRateLimitExceeded"}}}}), retryAfter: time.Minute,
	routes: func(f *fakeProvider) {
		addGmailRoutes(f)
		addSheetRoutes(f)
		addClientIDRoutes(f)
	},
	examples: []example{
		{"gmail_list", `{"q":"is:unread"}`, firstPage, paginated},
		{"calendar_list", `{}`, firstPage, paginated},
		{"drive_list", `{}`, firstPage, paginated},
		{"gmail_labels", ``, `{"items":[{"id":"INBOX"}]}`, newReadMethod},
		{"gmail_get", `{"id":"old"}`, `{"subject":"Tea","text":"café","html":"<b>é</b>","attachments":[{"attachmentId":"a1","filename":"a.txt"}]}`, newReadMethod},
		{"gmail_attachment", `{"id":"old","attachmentId":"a1","filename":"../a.txt"}`, `{"name":"_a.txt","size":9}`, newReadMethod},
		{"sheets_read", sheet + `}`, `{"range":"Q1/Q2!A:B","values":[]}`, newReadMethod},
		{"drive_download", `{"fileId":"plain"}`, `{"name":"Q1_Q2","size":5,"content_type":"text/csv"}`, newReadMethod},
		{"drive_download", `{"fileId":"native"}`, `{"name":"Q1_Q2.pdf","content_type":"application/pdf"}`, newReadMethod},
		{"gmail_send", mailArguments, `{"id":"new"}`, resolvedIfWritten},
		{"gmail_draft", mailArguments, `{"id":"d1","message":{"id":"new"}}`, resolvedIfWritten},
		{"gmail_label", `{"id":"old","addLabelIds":["STARRED"]}`, `{"addLabelIds":["STARRED"]}`, alwaysResolved},
		{"gmail_archive", `{"id":"old"}`, `{"removeLabelIds":["INBOX"]}`, alwaysResolved},
		{"sheets_append", sheet + `,"values":[["=1+1",2]]}`, `{"values":[["=1+1",2]]}`, unresolvable},
		{"sheets_update", sheet + `,"values":[["00501"]]}`, `{"values":[["00501"]]}`, alwaysResolved},
		{"calendar_create", `{"summary":"Tea","start":{},"end":{},"sendUpdates":"all"}`, `{"summary":"Tea"}`, alwaysResolved},
		{"drive_upload", `{"file":FILE}`, `{"name":"march.txt","content":"a,b\n1,2\n"}`, alwaysResolved},
		newRequestExample(unresolvable),
	},
}

// getGooglePage omits empty fields, as Google does.
func getGooglePage(f *fakeProvider, r *request, field string) any {
	page := object{}
	items, next := f.getPage(r.query("pageToken"))
	if len(items) > 0 {
		page[field] = items
	}
	if next != "" {
		page["nextPageToken"] = next
	}
	return page
}

func readUpload(f *fakeProvider, r *request) []byte {
	assert.Equal(f.t, "multipart", r.query("uploadType"))
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(bytes.NewReader(r.body), parameters["boundary"])
	first, _ := parts.NextPart()
	assert.NoError(f.t, json.NewDecoder(first).Decode(new(object)))
	second, _ := parts.NextPart()
	content, err := io.ReadAll(second)
	assert.NoError(f.t, err)
	return content
}

func addGmailRoutes(f *fakeProvider) {
	const user = "/gmail/v1/users/me"
	encoded := func(text string) object { return object{"data": base64.URLEncoding.EncodeToString([]byte(text))} }
	keep := func(shown object) func(*request) any {
		return func(r *request) any {
			content := readUpload(f, r)
			var message mailtest.Message
			assert.NoError(f.t, message.Parse(content))
			assert.Equal(f.t, "März Hi a,b\n1,2\n<audit@example.com>", message.Subject+" "+message.Text+" "+string(message.Attachments["march.txt"])+message.Header.Get("Bcc"))
			f.recordEffect("", object{"id": shown["id"], "message": shown["message"], "mark": message.Header.Get("X-Croft-Id")})
			return shown
		}
	}
	f.handleWrite("POST /upload"+user+"/messages/send", keep(object{"id": "new"}))
	f.handleWrite("POST /upload"+user+"/drafts", keep(object{"id": "d1", "message": object{"id": "new"}}))
	f.handleRead("GET "+user+"/profile", func(*request) any { return object{"emailAddress": "owner@example.com"} })
	f.handleRead("GET "+user+"/labels", func(*request) any { return object{"labels": []object{{"id": "INBOX"}}} })
	f.handleRead("GET "+user+"/{kind}", func(r *request) any {
		if strings.HasPrefix(r.query("q"), "after:") {
			return object{r.PathValue("kind"): f.listEffects(object{"id": "old"})}
		}
		return getGooglePage(f, r, "messages")
	})
	f.handleRead("GET "+user+"/messages/new", func(*request) any {
		return object{"id": "new", "payload": object{"headers": []object{{"name": "X-Croft-ID", "value": f.listEffects(nil)[1]["mark"]}}}}
	})
	f.handleRead("GET "+user+"/messages/old", func(*request) any {
		return object{"id": "old", "payload": object{"headers": []object{{"name": "Subject", "value": "Tea"}}, "parts": []object{
			{"mimeType": "multipart/alternative", "parts": []object{
				{"mimeType": "text/plain", "body": encoded("caf\xe9"), "headers": []object{{"name": "Content-Type", "value": "text/plain; charset=iso-8859-1"}}},
				{"mimeType": "text/html", "body": object{"attachmentId": "a2"}},
			}},
			{"mimeType": "text/plain", "filename": "a.txt", "body": object{"attachmentId": "a1", "size": 9}},
		}}}
	})
	f.handleRead("GET "+user+"/messages/old/attachments/{id}", func(*request) any { return encoded("<b>é</b>") })
	f.handleWrite("POST "+user+"/messages/old/modify", func(r *request) any {
		r.json["id"] = "old"
		return f.recordEffect(string(r.body), r.json)
	})
}

func addSheetRoutes(f *fakeProvider) {
	const values = " /v4/spreadsheets/s1/values/{range}"
	write := func(r *request, identity string) any {
		assert.Equal(f.t, "RAW", r.query("valueInputOption"))
		return f.recordEffect(identity, object{"spreadsheetId": "s1", "values": r.json["values"]})
	}
	f.handleRead("GET"+values, func(r *request) any { return object{"range": r.PathValue("range")} })
	f.handleWrite("PUT"+values, func(r *request) any { return write(r, r.PathValue("range")) })
	f.handleWrite("POST"+values, func(r *request) any {
		assert.Equal(f.t, "Q1/Q2!A:B:append INSERT_ROWS", r.PathValue("range")+" "+r.query("insertDataOption"))
		return write(r, "")
	})
}

// addClientIDRoutes adds Calendar and Drive, where the client chooses the id.
func addClientIDRoutes(f *fakeProvider) {
	const events, files = "/calendar/v3/calendars/primary/events", "/drive/v3/files"
	create := func(effect object) any {
		if f.effects[effect["id"].(string)] != nil {
			return statusResponse{409, nil}
		}
		return f.recordEffect(effect["id"].(string), effect)
	}
	find := func(r *request) any {
		if found := f.effects[r.PathValue("id")]; found != nil {
			return found
		}
		return statusResponse{404, nil}
	}
	f.handleRead("GET "+events, func(r *request) any { return getGooglePage(f, r, "items") })
	f.handleRead("GET "+events+"/{id}", find)
	f.handleWrite("POST "+events, func(r *request) any {
		assert.Regexp(f.t, "^[a-v0-9]{5,}$", r.json["id"])
		assert.Equal(f.t, "all", r.query("sendUpdates"))
		return create(r.json)
	})
	f.handleRead("GET "+files, func(r *request) any { return getGooglePage(f, r, "files") })
	f.handleRead("GET "+files+"/{id}", find)
	f.handleRead("GET "+files+"/generateIds", func(*request) any { return object{"ids": []string{strings.Repeat("g", len(f.requests))}} })
	var sessions []object
	f.handleRead("POST /upload"+files, func(r *request) any {
		assert.Equal(f.t, "resumable", r.query("uploadType"))
		assert.Contains(f.t, r.Header.Get("X-Upload-Content-Type"), "text/plain")
		r.w.Header().Set("Location", f.URL+r.RequestURI+"&upload_id="+strconv.Itoa(len(sessions)))
		sessions = append(sessions, r.json)
		return nil
	})
	f.handleWrite("PUT /upload"+files, func(r *request) any {
		session, _ := strconv.Atoi(r.query("upload_id"))
		sessions[session]["content"] = string(r.body)
		return create(sessions[session])
	})
	f.handleRead("GET "+files+"/plain", func(r *request) any {
		if r.query("alt") != "media" {
			return object{"id": "plain", "name": "Q1/Q2", "mimeType": "text/csv"}
		}
		r.w.Header().Set("Content-Type", "text/csv")
		return []byte("a,b\n1")
	})
	f.handleRead("GET "+files+"/native", func(*request) any {
		return object{"id": "native", "name": "Q1/Q2", "mimeType": "application/vnd.google-apps.document"}
	})
	f.handleRead("GET "+files+"/native/export", func(r *request) any {
		r.w.Header().Set("Content-Type", r.query("mimeType"))
		return []byte("%PDF")
	})
}

func TestADriveDownloadCanBeReadBack(t *testing.T) {
	fixture, _ := startFake(t, googleCase)
	require.Equal(t, "a,b\n1", fixture.ReadFile(fixture.MustCall("google.drive_download", `{"fileId":"plain"}`)))
}
