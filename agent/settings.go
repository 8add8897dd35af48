package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/agent/theme"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// The ids of the statuses that a turn sets, unless the workspace has deleted them.
const (
	InProgress  = "in_progress"
	NeedsReview = "needs_review"
)

// Status is a column of the inbox. Renaming it keeps its ID. ID is empty for a new status.
type Status struct {
	ID   string `cbor:"ID"`
	Name string `cbor:"Name"`
}

// Settings apply to all chats in a workspace.
type Settings struct {
	Statuses []Status `cbor:"Statuses"`
	// LargeResult is the size in bytes above which a tool result is summarized.
	LargeResult int `cbor:"LargeResult"`
	// SmallModel generates titles and result summaries. The default is the server's small model, or else the chat's model.
	SmallModel string          `cbor:"SmallModel"`
	Theme      json.RawMessage `cbor:"Theme,omitempty"`
}

var (
	settings    = kv.NewWorkspaceTable[Settings]("chat_settings")
	serverTheme = kv.NewTable[json.RawMessage]("chat_server_theme")
	themeKey    = kv.Text("theme")
)

func loadSettings(tx *kv.Tx, workspace uuid.UUID) Settings {
	stored, found := settings.Get(tx, kv.ID(workspace))
	if !found {
		stored = Settings{LargeResult: 60_000, Statuses: []Status{{"todo", "Todo"}, {InProgress, "In progress"}, {NeedsReview, "Needs review"}, {"done", "Done"}}}
	}
	return stored
}

// GetSettings returns the workspace's settings.
func GetSettings(tx *kv.Tx, access account.Access) Settings {
	return loadSettings(tx, access.Workspace())
}

// GetStatus returns the status with that id, or the first status if it was deleted.
func (s Settings) GetStatus(id string) Status {
	return s.Statuses[max(slices.IndexFunc(s.Statuses, func(status Status) bool { return status.ID == id }), 0)]
}

// SetSettings requires an owner or admin. Theme may also be a preset's name.
func (s *Service) SetSettings(access account.Access, updated Settings) (err error) {
	const maxStatuses, minLargeResult, maxLargeResult = 12, 2000, 1_000_000
	if !access.CanAdminister() {
		return apierror.New(apierror.Forbidden, "only an owner or admin can change the chat settings")
	}
	checked := Settings{LargeResult: updated.LargeResult, SmallModel: toSingleLine(updated.SmallModel, maxTitleBytes)}
	for _, status := range updated.Statuses {
		status = Status{cmp.Or(status.ID, uuid.NewString()), toSingleLine(status.Name, 40)}
		if slices.ContainsFunc(checked.Statuses, func(other Status) bool { return other.ID == status.ID || strings.EqualFold(other.Name, status.Name) }) {
			return apierror.Invalid("there are two statuses named %q", status.Name)
		} else if status.Name != "" {
			checked.Statuses = append(checked.Statuses, status)
		}
	}
	switch {
	case len(checked.Statuses) == 0 || len(checked.Statuses) > maxStatuses:
		return apierror.Invalid("a workspace needs from 1 to %d statuses, got %d", maxStatuses, len(checked.Statuses))
	case checked.LargeResult < minLargeResult || checked.LargeResult > maxLargeResult:
		return apierror.Invalid("the large result size must be between %d and %d kB, got %d kB", minLargeResult/1000, maxLargeResult/1000, checked.LargeResult/1000)
	}
	if checked.Theme, err = parseTheme(cmp.Or(strings.TrimSpace(string(updated.Theme)), resetTheme)); err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error { settings.Put(tx, kv.ID(access.Workspace()), checked); return nil })
}

const resetTheme = "reset"

// parseTheme accepts JSON, a preset's name, or resetTheme, for which it returns nil.
func parseTheme(text string) (json.RawMessage, error) {
	if preset, known := theme.Presets[strings.ToLower(text)]; known {
		return json.Marshal(preset)
	}
	if strings.EqualFold(text, resetTheme) {
		return nil, nil
	}
	if !strings.Contains(text, "{") {
		return nil, apierror.Invalid("theme must be JSON, one of %s, or %s; got %.40q", strings.Join(slices.Sorted(maps.Keys(theme.Presets)), ", "), resetTheme, text)
	}
	parsed, err := theme.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return json.Marshal(parsed)
}

// GetServerTheme returns the server-wide base theme, or nil.
func GetServerTheme(tx *kv.Tx) json.RawMessage {
	stored, _ := serverTheme.Get(tx, themeKey)
	return stored
}

// SetServerTheme requires the operator. text is an argument of "/theme", or empty to remove the theme.
func (s *Service) SetServerTheme(access account.Access, text string) error {
	if !access.IsOperator() {
		return apierror.New(apierror.Forbidden, "only the operator can change the server's theme")
	}
	checked, err := parseTheme(cmp.Or(strings.TrimSpace(text), resetTheme))
	if err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error { serverTheme.Put(tx, themeKey, checked); return nil })
}

// ResolveTheme merges the server's, the workspace's and the chat's themes, in increasing priority. chat may be zero.
func ResolveTheme(tx *kv.Tx, access account.Access, chat Chat) theme.Theme {
	var layers []theme.Theme
	for _, text := range []json.RawMessage{GetServerTheme(tx), GetSettings(tx, access).Theme, chat.Theme} {
		if len(text) > 0 {
			layer, _ := theme.Parse(text) // validated before it was stored
			layers = append(layers, layer)
		}
	}
	return theme.Merge(layers...)
}
