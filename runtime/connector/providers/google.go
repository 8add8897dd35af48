package providers

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"croft/runtime/connector/provider"
)

const googleScope = "https://www.googleapis.com/auth/"

// Google works with Gmail, Sheets, Calendar and Drive.
var Google = &provider.Provider{
	Name: "google", Title: "Google", Summary: "Gmail, Sheets, Calendar and Drive",
	Doc:     "Gmail, Sheets, Calendar and Drive.",
	BaseURL: "https://www.googleapis.com",
	Route: func(path string) string {
		switch path = "/" + strings.TrimPrefix(path, "/"); {
		case strings.HasPrefix(path, "/gmail/"), strings.HasPrefix(path, "/upload/gmail/"):
			return "https://gmail.googleapis.com"
		case strings.HasPrefix(path, "/v4/spreadsheets"):
			return "https://sheets.googleapis.com"
		}
		return "https://www.googleapis.com"
	},
	OAuth: &provider.OAuth{
		AuthURL: "https://accounts.google.com/o/oauth2/v2/auth", TokenURL: "https://oauth2.googleapis.com/token",
		PKCE: true, Console: "https://console.cloud.google.com/apis/credentials",
		Params: map[string]string{
			// Google issues a refresh token only for offline access with a new consent.
			"access_type": "offline", "prompt": "consent",
			"scope": googleScope + strings.Join([]string{"gmail.modify", "spreadsheets", "calendar.events", "drive"}, " "+googleScope),
		},
	},
	ClassifyResponse: classifyGoogleResponse,
	Test: func(c *call) (_ any, err error) {
		// The person may have granted only some scopes, and the operator enabled only some APIs.
		for _, path := range []string{gmailUser + "/profile", "/drive/v3/about?fields=user", "/calendar/v3/calendars/primary/events?maxResults=1"} {
			if _, err = c.FetchObject(provider.Request{Path: path}); getHTTPStatus(err) != http.StatusForbidden {
				break
			}
		}
		return nil, err
	},
	Methods: slices.Concat(gmailMethods, sheetsMethods, calendarMethods, driveMethods, []*provider.Method{provider.AnyRequest}),
}

func newGooglePaging(items string) provider.Paging {
	return provider.Paging{Param: "pageToken", Items: items, OmitsEmpty: true, Next: func(response *provider.Response, _ []json.RawMessage) string {
		return response.Object().String("nextPageToken")
	}}
}

// classifyGoogleResponse detects rate limits, which Google may report as 403. Quotas are per minute, and usually have no
// Retry-After.
func classifyGoogleResponse(response *provider.Response, now time.Time) provider.Classification {
	classification := provider.ClassifyStatus(response, now)
	if classification.Outcome == provider.Throttled || response.Status == http.StatusForbidden &&
		slices.ContainsFunc(response.Object().Object("error").Objects("errors"), func(cause args) bool {
			return cause.String("reason") == "rateLimitExceeded" || cause.String("reason") == "userRateLimitExceeded"
		}) {
		return provider.Classification{Outcome: provider.Throttled, RetryAfter: cmp.Or(classification.RetryAfter, time.Minute)}
	}
	return classification
}

// newLookupByID returns the Lookup of a write with a client-chosen id. It finds the object or creates it again. The provider
// returns 409 if the first attempt completes meanwhile.
func newLookupByID(find, create func(*call) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		found, err := find(c)
		if getHTTPStatus(err) == http.StatusNotFound {
			found, err = create(c)
		}
		if getHTTPStatus(err) == http.StatusConflict {
			return nil, provider.ErrWriteNotFound
		}
		return found, err
	}
}

const sheetRange = "/v4/spreadsheets/{spreadsheetId}/values/{range}"

var (
	sheetArgs      = fields{required("spreadsheetId", text), required("range", text).WithDoc(`Such as "Orders!A1:D"`)}
	sheetWriteArgs = slices.Concat(sheetArgs, fields{
		required("values", list(list(provider.Any))),
		optional("valueInputOption", enum("RAW", "USER_ENTERED")).WithDoc("By default RAW, so that text never becomes a formula, number or date"),
	})
	sheetsMethods = []*provider.Method{
		{
			Name: "sheets_read", Doc: "Gives the cells of a range, row by row", Safety: provider.Read, Returns: "{ range: string; values: any[][] }",
			Args: slices.Concat(sheetArgs, fields{optional("valueRenderOption", enum("FORMATTED_VALUE", "UNFORMATTED_VALUE", "FORMULA"))}),
			Do: func(c *call) (any, error) {
				cells, err := c.CallEndpoint(get, sheetRange, c.Args, "range")
				return cells.WithDefault("values", []any{}), err
			},
		},
		// Without INSERT_ROWS, an append overwrites whatever lies below the table.
		{Name: "sheets_append", Doc: "Adds rows after a table", Args: sheetWriteArgs, Do: newSheetWrite(post, sheetRange+":append?insertDataOption=INSERT_ROWS")},
		{Name: "sheets_update", Doc: "Sets the cells of a range; null clears a cell", Args: sheetWriteArgs, Safety: provider.Idempotent, Do: newSheetWrite(put, sheetRange)},
	}
)

func newSheetWrite(httpMethod, template string) func(*call) (any, error) {
	return func(c *call) (any, error) {
		path, rest, err := provider.ExpandPath(template, c.Args.WithDefault("valueInputOption", "RAW"))
		if err != nil {
			return nil, err
		}
		return c.FetchObject(provider.Request{Method: httpMethod, Path: path, Query: rest.Without("values").ToQuery(), JSON: args{}.With("values", clearNullCells(rest["values"]))}, "spreadsheetId")
	}
}

// clearNullCells replaces each null with "". Sheets skips a null cell, and clears a cell for an empty string.
func clearNullCells(values json.RawMessage) [][]json.RawMessage {
	rows := [][]json.RawMessage{}
	for _, row := range provider.ParseArray(values) {
		cells := provider.ParseArray(row)
		for i, cell := range cells {
			if string(cell) == "null" {
				cells[i] = json.RawMessage(`""`)
			}
		}
		rows = append(rows, cells)
	}
	return rows
}

const calendarEvents = "/calendar/v3/calendars/{calendarId}/events"

var (
	calendarID      = optional("calendarId", text).WithDoc(`By default "primary"`)
	calendarMethods = []*provider.Method{
		newListMethod("calendar_list", "Lists events by start time, with recurring ones expanded", func(c *call) (any, error) {
			return newGooglePaging("items").Get(c, calendarEvents, c.Args.WithDefault("calendarId", "primary").With("singleEvents", true).With("orderBy", "startTime"))
		}, calendarID, optional("timeMin", instant), optional("timeMax", instant), optional("q", text), optional("maxResults", integer)),
		{
			Name: "calendar_create", Doc: "Makes an event", Safety: provider.Verifiable, Do: createEvent, Lookup: newLookupByID(findEvent, createEvent),
			Args: fields{
				calendarID, required("summary", text), required("start", record).WithDoc("{dateTime, timeZone?} or {date}"), required("end", record),
				optional("description", text), optional("location", text), optional("attendees", list(record)), optional("recurrence", list(text)),
				optional("reminders", record), optional("sendUpdates", enum("all", "externalOnly", "none")),
			},
			OnUnknown: "Looked up by the id that Croft gave it, and if it is not there, made under the same id",
		},
	}
)

func createEvent(c *call) (any, error) {
	request, err := c.BuildRequest(post, calendarEvents, c.Args.WithDefault("calendarId", "primary").Without("sendUpdates").With("id", c.GetWriteID()))
	if err != nil {
		return nil, err
	}
	request.Query = args{"sendUpdates": c.Args["sendUpdates"]}.ToQuery()
	return c.FetchObject(request, "id")
}

func findEvent(c *call) (any, error) {
	return c.CallEndpoint(get, calendarEvents+"/{id}", args{}.With("calendarId", cmp.Or(c.Args.String("calendarId"), "primary")).With("id", c.GetWriteID()), "id")
}
