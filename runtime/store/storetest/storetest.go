// Package storetest fills the run tables for benchmarks of the read side.
package storetest

import (
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
)

// CopyRun stores count copies of an ended run, each with its payload and steps.
func CopyRun(tx *kv.Tx, access account.Access, runID string, count int) error {
	run, err := store.FindRun(tx, access, runID)
	if err != nil {
		return err
	}
	payload, _ := store.Payloads.Get(tx, run.Ref.Key())
	steps := store.Steps.ListRows(tx, run.Ref.Key())
	for range count {
		run.Ref.ID = kv.NewID()
		store.SaveRun(tx, run)
		store.Payloads.Put(tx, run.Ref.Key(), payload)
		for _, step := range steps {
			store.Steps.Put(tx, run.Ref.StepKey(step.N), step)
		}
	}
	return nil
}
