package agent

import (
	"fmt"
	"strings"

	"github.com/google/uuid"

	"croft/assets/search"
	"croft/kv"
	"croft/oauth/account"
)

// SearchSource indexes the titles and messages of the caller's chats. Use it only in a per-person index.
var SearchSource = search.Source{
	Kind: "chat", RequiredScope: account.DataRead, Table: "chats",
	List: func(tx *kv.Tx, access account.Access, after string, limit int) (items []search.Item, err error) {
		owner, err := getOwnerKey(access)
		if err != nil {
			return nil, err
		}
		last, _ := uuid.Parse(after) // an empty cursor parses as the nil UUID, which sorts first
		for _, chat := range chats.ScanFrom(tx, owner, owner.ID(last).Int(0)) {
			if items = append(items, search.Item{Key: chat.ID.String(), Revision: chat.getSearchStamp()}); len(items) == limit {
				break
			}
		}
		return items, nil
	},
	Load: func(tx *kv.Tx, access account.Access, id string) (search.Content, error) {
		chat, err := Find(tx, access, id)
		if err != nil {
			return search.Content{}, err
		}
		var text strings.Builder
		for _, m := range messages.Scan(tx, chat.key()) {
			if m.Role == Person || m.Role == Assistant {
				text.WriteString(m.Text + "\n")
			}
		}
		return search.Content{Revision: chat.getSearchStamp(), Title: chat.Title, Text: text.String()}, nil
	},
}

func (c *Chat) getSearchStamp() string {
	return fmt.Sprintf("%d-%.8s", c.MessageCount, hashContent([]byte(c.Title)))
}
