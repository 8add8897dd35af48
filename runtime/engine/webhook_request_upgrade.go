package engine

import (
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"croft/kv"
	"croft/runtime/store"
)

// SealStoredRequests seals the webhook headers and queries that data format 1 stored in the clear, in runs and in
// the table of pinned tests, and reports whether there were any. It needs the server's key, so it is not a migration
// of kv. Call it before Start. It works in small commits, and a second call finishes an interrupted one.
func (e *Engine) SealStoredRequests(recordings kv.Table[store.Recording]) (changed bool, err error) {
	if done, err := kv.Read(e.DB, func(tx *kv.Tx) (bool, error) { return upgrades.Has(tx, sealedRequestsKey), nil }); done || err != nil {
		return false, err
	}
	inRuns, err := sealRows(e, store.Payloads, func(p *store.Payload) *store.Payload { return p })
	if err != nil {
		return inRuns, err
	}
	inTests, err := sealRows(e, recordings, func(r *store.Recording) *store.Payload { return &r.Start })
	if err == nil {
		err = e.DB.Update(func(tx *kv.Tx) error { upgrades.Put(tx, sealedRequestsKey, true); return nil })
	}
	return inRuns || inTests, err
}

var (
	upgrades          = kv.NewTable[bool]("runtime_upgrades")
	sealedRequestsKey = kv.Text("sealed_requests")
)

func sealRows[Row any](e *Engine, table kv.Table[Row], getPayload func(*Row) *store.Payload) (changed bool, err error) {
	const bytesPerCommit, rowOverhead = 16 << 20, 1 << 10
	for from, more := kv.Key(nil), true; more && err == nil; {
		err = e.DB.Update(func(tx *kv.Tx) error {
			sealed, size := map[string]Row{}, 0
			more = false
			for key, row := range table.ScanFrom(tx, nil, from) {
				if size > bytesPerCommit {
					from, more = slices.Clone(key), true
					break
				}
				p := getPayload(&row)
				size += len(p.Context) + len(p.Input) + rowOverhead
				var runContext store.RunContext
				if p.SealedRequest != nil || json.Unmarshal(p.Context, &runContext) != nil { // a chat's turn has no context
					continue
				}
				if err := e.setRunContext(p, uuid.UUID(key[:16]), runContext); err != nil {
					return err
				}
				if p.SealedRequest != nil {
					sealed[string(key)] = row
				}
			}
			for key, row := range sealed {
				table.Put(tx, kv.Key(key), row)
				changed = true
			}
			return nil
		})
	}
	return changed, err
}
