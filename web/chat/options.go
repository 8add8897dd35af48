package chat

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"croft/agent"
	"croft/agent/theme"
	"croft/kv"
	"croft/runtime/connector"
)

// option is an entry of a model or completion list, sent to scripts as JSON.
type option struct {
	Value       string `json:"value"`
	Label       string `json:"label"`
	Description string `json:"about,omitempty"`
}

func (rc *chatContext) sendOptions(options []option) error {
	text, err := json.Marshal(append([]option{}, options...))
	if err != nil {
		return err
	}
	return rc.SendBytes("application/json", text)
}

// listDefaultModels returns each connection's configured model and the chosen one. It makes no request to a provider.
func listDefaultModels(connections []connector.Connection, chosen agent.ModelChoice) (options []option) {
	for i, connection := range connections {
		defaultOption := option{Value: connection.Alias + "/", Label: connection.Settings.String("model")}
		if i == 0 {
			defaultOption.Value = ""
		} else {
			defaultOption.Label += " (" + connection.Alias + ")"
		}
		options = append(options, defaultOption)
	}
	if value := encodeModelChoice(chosen); !slices.ContainsFunc(options, func(o option) bool { return o.Value == value }) {
		options = append(options, option{Value: value, Label: cmp.Or(chosen.ID, chosen.Connection, "No model")})
	}
	return options
}

// sendModels sends the models that listDefaultModels omits. It skips a provider whose request fails.
func (h *Handlers) sendModels(rc *chatContext) error {
	connections, err := h.Chats.ListModelConnections(rc.Access)
	if err != nil {
		return err
	}
	var options []option
	for i, connection := range connections {
		models, _ := h.Chats.ListModels(rc.Request.Context(), rc.Access, connection)
		for _, model := range models {
			other := option{Value: encodeModelChoice(agent.ModelChoice{Connection: connection.Alias, ID: model.ID}), Label: model.ID}
			if i > 0 {
				other.Label += " (" + connection.Alias + ")"
			}
			if model.ID != connection.Settings.String("model") {
				options = append(options, other)
			}
		}
	}
	return rc.sendOptions(options)
}

// sendCompletions completes what has been typed after "@", "/", "/skill " or "/theme ".
func (h *Handlers) sendCompletions(rc *chatContext) (err error) {
	const maxCount = 8
	entered := rc.GetValue("typed")
	var options []option
	addOption := func(value, description string) {
		if len(options) < maxCount && strings.Contains(value, strings.ToLower(entered)) {
			options = append(options, option{value, value, description})
		}
	}
	switch rc.GetValue("after") {
	case "@":
		paths, _ := h.Chats.SuggestPaths(rc.Access, rc.chat.Setup, entered, maxCount) // a missing directory has no completions
		for _, path := range paths {
			options = append(options, option{Value: path, Label: path})
		}
	case "/":
		addOption("skill", "Load one of the workspace's skills")
		addOption("theme", "Change how this chat looks")
	case "/skill":
		err = h.DB.View(func(tx *kv.Tx) error {
			for _, info := range agent.ListSkills(tx, rc.Access) {
				addOption(info.Name, info.Description)
			}
			return nil
		})
	case "/theme":
		for _, name := range slices.Sorted(maps.Keys(theme.Presets)) {
			addOption(name, theme.Presets[name].Name)
		}
		addOption("reset", "Back to the workspace's theme")
	}
	if err != nil {
		return err
	}
	return rc.sendOptions(options)
}
