package trigger

import (
	"context"
	"encoding/json"
	"slices"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// CodeItemsHeld is the code of the report that a poll has held items back.
const CodeItemsHeld = "items_held"

// heldItem is an item that may be old or new, and so waits for someone to run or skip it.
type heldItem struct {
	Key   string          `cbor:"1,keyasint"`
	Value json.RawMessage `cbor:"2,keyasint"`
	// MayRepeat means that the server that was backed up may have run the item.
	MayRepeat bool `cbor:"3,keyasint,omitempty"`
}

// heldItems is keyed by trigger, and then in the order in which the items were fetched.
var heldItems = kv.NewWorkspaceTable[heldItem]("trigger_held_items")

// listHeldItems returns nil if a trigger holds no item.
func listHeldItems(tx *kv.Tx, t state) *workflow.HeldItems {
	const shownCount = 20
	held := &workflow.HeldItems{Count: heldItems.Count(tx, t.key())}
	if held.Count == 0 {
		return nil
	}
	for _, item := range heldItems.Scan(tx, t.key()) {
		if held.Keys = append(held.Keys, item.Key); len(held.Keys) == shownCount {
			break
		}
	}
	return held
}

// HeldAction says what becomes of held items.
type HeldAction string

// The actions on held items.
const (
	RunHeld  HeldAction = "run"
	SkipHeld HeldAction = "skip"
)

// Release is the outcome of ReleaseHeldItems.
type Release struct {
	Started int `json:"started"`
	Skipped int `json:"skipped"`
	// Held counts the items that are still held.
	Held int `json:"held"`
}

// ReleaseHeldItems runs or skips the items that a workflow's polls hold: those with the given keys, or all if keys is nil.
func (s *Service) ReleaseHeldItems(ctx context.Context, access account.Access, nameOrID string, action HeldAction, keys []string) (Release, error) {
	if err := access.Require(account.RunsWrite); err != nil {
		return Release{}, err
	}
	if action != RunHeld && action != SkipHeld {
		return Release{}, apierror.Invalid(`held_items must be "run" or "skip", got %.40q`, action)
	}
	var w workflow.Workflow
	var selected []selectedItem
	var hold store.RestoreHold
	err := s.db.View(func(tx *kv.Tx) (err error) {
		if w, err = workflow.Find(tx, access, nameOrID); err == nil {
			hold = store.GetRestoreHold(tx)
			selected, err = selectHeldItems(tx, w, keys)
		}
		return err
	})
	for i := 0; err == nil && action == RunHeld && i < len(selected); i++ {
		var restore *store.RestoreMark
		if selected[i].MayRepeat {
			restore = hold.NewMark()
		}
		selected[i].prepared, err = s.prepareItemRun(ctx, access, w, item{selected[i].Key, selected[i].Value}, restore)
	}
	if err != nil {
		return Release{}, err
	}
	return kv.Write(s.db, func(tx *kv.Tx) (release Release, err error) {
		for _, item := range selected {
			switch {
			case !heldItems.Has(tx, item.rowKey): // another caller has released it
			case action == RunHeld:
				item.prepared.Enqueue(tx)
				release.Started++
			default:
				release.Skipped++
			}
			heldItems.Delete(tx, item.rowKey)
		}
		release.Held = heldItems.Count(tx, workflowKey(w))
		return release, nil
	})
}

type selectedItem struct {
	heldItem
	rowKey   kv.Key
	prepared *engine.PreparedRun
}

func selectHeldItems(tx *kv.Tx, w workflow.Workflow, keys []string) (selected []selectedItem, err error) {
	isFound := make(map[string]bool, len(keys))
	for _, key := range keys {
		isFound[key] = false
	}
	for rowKey, held := range heldItems.Scan(tx, workflowKey(w)) {
		if _, isListed := isFound[held.Key]; isListed || keys == nil {
			isFound[held.Key] = true
			selected = append(selected, selectedItem{heldItem: held, rowKey: slices.Clone(rowKey)})
		}
	}
	for _, key := range keys {
		if !isFound[key] {
			return nil, apierror.New(apierror.NotFound, "workflow %q holds no item with the key %.200q", w.Name, key)
		}
	}
	return selected, nil
}
