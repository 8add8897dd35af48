package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"croft/kv"
)

const (
	// longPollTimeout is shorter than the usual idle timeout of a reverse proxy.
	longPollTimeout = 25 * time.Second
	// minRecheckInterval limits how often writes to the workspace trigger a state check for each open artifact.
	minRecheckInterval = 200 * time.Millisecond
)

// pageState is what the shell compares: a new Version reloads the page, and new Data fires croft.onchange.
type pageState struct {
	Version string `json:"version"`
	Data    string `json:"data"`
}

func (h *Handlers) readPageState(viewer viewerContext) (pageState, error) {
	return kv.Read(h.DB, func(tx *kv.Tx) (state pageState, err error) {
		hooks, err := h.listOpenHooks(tx, viewer)
		if err != nil {
			return state, err
		}
		streams, err := h.Records.ListStreams(tx, viewer.page.Access)
		if err != nil {
			return state, err
		}
		parts := []any{hooks, viewer.page.ListContentHashes(tx)}
		var sql strings.Builder
		for _, query := range viewer.page.Reads.Queries {
			sql.WriteString(strings.ToLower(query) + "\n")
		}
		for _, stream := range streams {
			if strings.Contains(sql.String(), stream.Name) { // a query can only read streams whose names it contains
				parts = append(parts, stream)
			}
		}
		digest := sha256.New()
		err = json.NewEncoder(digest).Encode(parts)
		return pageState{viewer.page.Hash, hex.EncodeToString(digest.Sum(nil))}, err
	})
}

// waitForChange returns when the state differs from the one that the shell sent, or after longPollTimeout.
func (h *Handlers) waitForChange(viewer viewerContext) (any, error) {
	clientState := pageState{viewer.GetValue("version"), viewer.GetValue("data")}
	workspaceWatch, orgWatch := h.DB.Watch(viewer.page.Access.Workspace()), h.DB.Watch(viewer.page.Access.Org())
	defer workspaceWatch.Close()
	defer orgWatch.Close()
	timeout := h.Clock.NewTimer(longPollTimeout)
	defer timeout.Stop()
	for {
		viewer, err := h.loadViewer(viewer.Context)
		if err != nil {
			return nil, err
		}
		if state, err := h.readPageState(viewer); err != nil || state != clientState {
			return state, err
		}
		select {
		case <-workspaceWatch.C:
		case <-orgWatch.C:
		case <-timeout.Chan():
			return clientState, nil
		case <-viewer.Site.Stopped:
			return clientState, nil
		case <-viewer.Request.Context().Done():
			return clientState, nil
		}
		select {
		case <-h.Clock.After(minRecheckInterval):
		case <-viewer.Request.Context().Done():
			return clientState, nil
		}
	}
}
