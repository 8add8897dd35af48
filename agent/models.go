package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

// ModelChoice names an ai connection and one of its models. An empty field selects the default.
type ModelChoice struct {
	Connection string `cbor:"Connection"`
	ID         string `cbor:"ID"`
}

var errNoModel = apierror.New(connector.ConnectionNotFound, "this workspace has no AI model connection").
	WithHint("An owner or admin can add one on the Connections page.")

// ListModelConnections returns the workspace's ai connections, the default first.
func (s *Service) ListModelConnections(access account.Access) ([]connector.Connection, error) {
	all, err := s.Connectors.List(access)
	all = slices.DeleteFunc(all, func(c connector.Connection) bool { return c.Provider != providers.AI.Name })
	if defaultIndex := slices.IndexFunc(all, func(c connector.Connection) bool { return c.Alias == providers.AI.Name }); defaultIndex > 0 {
		all[0], all[defaultIndex] = all[defaultIndex], all[0]
	}
	return all, err
}

// resolveModel returns the connection and the model id for choice, with defaults applied.
func (s *Service) resolveModel(access account.Access, choice ModelChoice) (connector.Connection, string, error) {
	all, err := s.ListModelConnections(access)
	i := slices.IndexFunc(all, func(c connector.Connection) bool { return choice.Connection == "" || c.Alias == choice.Connection })
	switch {
	case err != nil:
		return connector.Connection{}, "", err
	case len(all) == 0:
		return connector.Connection{}, "", errNoModel
	case i < 0:
		return connector.Connection{}, "", apierror.New(connector.ConnectionNotFound, "this workspace has no AI model connection named %.80q", choice.Connection).
			WithHint("Choose another model.")
	}
	return all[i], cmp.Or(choice.ID, all[i].Settings.String("model")), nil
}

// catalog is a cached model list.
type catalog struct {
	models    []model.Info
	fetchedAt time.Time
}

// ListModels returns the models that a connection's server offers. The list is cached for an hour.
func (s *Service) ListModels(ctx context.Context, access account.Access, connection connector.Connection) (models []model.Info, err error) {
	key := fmt.Sprint(access.Workspace(), connection.Alias, connection.CreatedAt.UnixNano())
	if known, cached := s.catalogs.Get(key); cached && s.Clock.Since(known.fetchedAt) < time.Hour {
		return known.models, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	result, err := s.Connectors.WithConnection(ctx, access, connection.Alias, func(c *provider.Call) (any, error) {
		if c.Conn.Provider != providers.AI {
			return nil, errNoModel
		}
		return model.List(c)
	})
	if err == nil {
		err = json.Unmarshal(result, &models)
		s.catalogs.Add(key, catalog{models, s.Clock.Now()})
	}
	return models, err
}

// findModelInfo matches id exactly, or as an alias: a model id without its date suffix.
func findModelInfo(models []model.Info, id string) model.Info {
	var info model.Info
	for _, m := range models {
		if m.ID == id || info.ID == "" && strings.HasPrefix(m.ID, id+"-20") {
			info = m
		}
	}
	info.ID = id
	return info
}

// selectSmallModel selects the model for titles and result summaries.
func selectSmallModel(models []model.Info, chosen string, main model.Info) model.Info {
	if i := slices.IndexFunc(models, func(m model.Info) bool { return m.ID == chosen || chosen == "" && m.IsSmall }); i >= 0 {
		return models[i]
	}
	return main
}

// SetModel sets the model that the chat uses from its next turn.
func (s *Service) SetModel(access account.Access, id string, choice ModelChoice) error {
	if _, _, err := s.resolveModel(access, choice); err != nil {
		return err
	}
	return s.updateChat(access, id, func(_ *kv.Tx, chat *Chat) error {
		chat.Model = ModelChoice{choice.Connection, toSingleLine(choice.ID, maxTitleBytes)}
		return nil
	})
}
