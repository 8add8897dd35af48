package agent

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"reflect"
	"strings"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
)

// promptPrefix is the part of a model request before the messages. It is rebuilt only when the sources or the model change.
type promptPrefix struct {
	// CacheKey encodes the inputs that it was built from. It is empty if the model list could not be fetched.
	CacheKey   string     `cbor:"Basis"`
	Connection string     `cbor:"Connection"`
	Model      model.Info `cbor:"Model"`
	SmallModel model.Info `cbor:"Small"`
	System     string     `cbor:"System"`
	Tools      []tool     `cbor:"Tools"`
	// Summary replaces the compacted messages.
	Summary string `cbor:"Summary"`
}

var prefixes = kv.NewWorkspaceTable[promptPrefix]("chat_prefixes")

//go:embed system.md
var systemPrompt string

// defaultContextWindow applies if the server reports none. If the real window is smaller, the server's error triggers
// compaction.
const defaultContextWindow = 128_000

func (t *turn) computePrefixKey() (string, error) {
	connection, id, err := t.resolveModel(t.access, t.chat.Model)
	if err != nil {
		return "", err
	}
	settings, err := t.loadSettings()
	parts := []any{connection.Alias, connection.CreatedAt.UnixNano(), id, settings.SmallModel}
	for _, source := range t.chat.Sources {
		parts = append(parts, source.Name())
	}
	return fmt.Sprintf("%#v", parts), err
}

func (t *turn) loadSettings() (Settings, error) {
	return kv.Read(t.DB, func(tx *kv.Tx) (Settings, error) { return loadSettings(tx, t.chat.Workspace), nil })
}

func (t *turn) isPrefixStale() (bool, error) {
	cacheKey, err := t.computePrefixKey()
	return cacheKey != t.prefix.CacheKey, err
}

func (t *turn) buildPrefix(ctx context.Context) (_ chatUpdate, err error) {
	newPrefix := promptPrefix{Summary: t.prefix.Summary}
	if newPrefix.CacheKey, err = t.computePrefixKey(); err != nil {
		return nil, err
	}
	if err := t.chooseModels(ctx, &newPrefix); err != nil {
		return nil, err
	}
	if newPrefix.Tools, err = t.listTools(ctx); err != nil {
		return nil, err
	}
	if newPrefix.System, err = t.buildSystemPrompt(); err != nil {
		return nil, err
	}
	return func(tx *kv.Tx, chat *Chat) error {
		old := t.prefix
		if old.Connection != newPrefix.Connection || old.Model != newPrefix.Model || old.System != newPrefix.System || !reflect.DeepEqual(old.Tools, newPrefix.Tools) ||
			old.CacheKey != "" { // an identical prefix may now go to another account
			chat.History.Epoch++
		}
		chat.ContextWindow = cmp.Or(newPrefix.Model.ContextWindow, defaultContextWindow)
		prefixes.Put(tx, chat.key(), newPrefix)
		return nil
	}, nil
}

func (t *turn) chooseModels(ctx context.Context, newPrefix *promptPrefix) error {
	connection, id, err := t.resolveModel(t.access, t.chat.Model)
	if err != nil {
		return err
	}
	models, err := t.ListModels(ctx, t.access, connection)
	if err != nil { // some servers have no model list; an invalid key is reported by the reply request
		newPrefix.CacheKey = ""
	}
	settings, err := t.loadSettings()
	newPrefix.Connection, newPrefix.Model = connection.Alias, findModelInfo(models, id)
	newPrefix.SmallModel = selectSmallModel(models, settings.SmallModel, newPrefix.Model)
	return err
}

func (t *turn) buildSystemPrompt() (string, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nYou work for %s, in the workspace whose scope is %q.\n", systemPrompt, t.access.Actor().Email, t.access.Path())
	for _, dir := range t.chat.listDirectories() {
		directory, err := t.openDirectory(t.access, dir)
		if err != nil {
			return "", err
		}
		instructions, err := directory.ReadInstructions()
		directory.Close()
		if err != nil {
			return "", apierror.New(apierror.InvalidArgument, "the instructions in %s cannot be read: %v", dir, err)
		}
		fmt.Fprintf(&text, "\n<folder path=%q>\n%s\n</folder>\n", dir, instructions)
	}
	return text.String(), nil
}
