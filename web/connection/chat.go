package connection

import (
	"net/url"
	"time"

	"croft/web/request"
)

// chatCookie maps an OAuth flow's state to the ID of the chat that started it, across the provider's consent page.
const chatCookie = "croft_chat"

func saveChatID(rc *request.Context, consentURL string) {
	if address, err := url.Parse(consentURL); err == nil && rc.GetValue("chat") != "" {
		rc.SetCookie(chatCookie, url.Values{address.Query().Get("state"): {rc.GetValue("chat")}}.Encode(), time.Hour)
	}
}

func readSavedChatID(rc *request.Context) string {
	byState, _ := url.ParseQuery(rc.GetCookie(chatCookie)) // a malformed cookie yields no chat ID
	return byState.Get(rc.GetValue("state"))
}
