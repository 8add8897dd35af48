package trigger

import (
	"crypto/sha256"
	"regexp"
	"strconv"

	"github.com/google/uuid"

	"croft/internal/largeint"
	"croft/kv"
)

// seen holds the keys that a poll has had, and outlasts their runs. A row is true
// if it is from data format 1, which rounded the large integers in an item, and so in its key.
var seen = kv.NewWorkspaceTable[bool]("trigger_seen")

func (t state) getSeenKey(itemKey string) kv.Key {
	hash := sha256.Sum256([]byte(itemKey))
	return t.key().ID(uuid.UUID(hash[:16]))
}

func (t state) hasSeen(tx *kv.Tx, itemKey string) bool { return seen.Has(tx, t.getSeenKey(itemKey)) }
func (t state) markSeen(tx *kv.Tx, itemKey string)     { seen.Put(tx, t.getSeenKey(itemKey), false) }

var longDigitRuns = regexp.MustCompile(`\d{16,21}`)

// hasSeenRounded reports whether data format 1 holds the key that this one would have been rounded to.
func (t state) hasSeenRounded(tx *kv.Tx, itemKey string) bool {
	rounded := longDigitRuns.ReplaceAllStringFunc(itemKey, func(digits string) string {
		if !largeint.Matches(digits) {
			return digits
		}
		number, _ := strconv.ParseFloat(digits, 64) // it has only digits
		return strconv.FormatFloat(number, 'f', -1, 64)
	})
	if rounded == itemKey {
		return false
	}
	isFormat1, _ := seen.Get(tx, t.getSeenKey(rounded))
	return isFormat1
}
