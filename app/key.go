package app

import (
	"encoding/hex"
	"log/slog"
	"time"

	"croft/internal/apierror"
	"croft/internal/secret"
	"croft/kv"
)

// keySignatureKey is the setting that holds a signature by the key that a server last used.
var keySignatureKey = kv.Text("key")

// CheckKey returns an error if the loaded key differs from the one that the server last used. A command that opens the
// directory itself may lack the server's environment.
func (c *Core) CheckKey() error {
	return c.DB.View(func(tx *kv.Tx) error {
		if c.hasKeyChanged(tx) {
			return apierror.Invalid("the loaded key is not the one that the server last used").WithHint("Set %s as the server has it.", secret.EnvName)
		}
		return nil
	})
}

func (c *Core) computeKeySignature() string {
	return hex.EncodeToString(c.Key.Sign("fingerprint", nil))
}

func (c *Core) hasKeyChanged(tx *kv.Tx) bool {
	last, found := settings.Get(tx, keySignatureKey)
	return found && last != c.computeKeySignature()
}

// A keyChange is the signature of the key that was replaced, and when that was.
type keyChange struct {
	From string    `cbor:"From"`
	At   time.Time `cbor:"At"`
}

var keyChanges = kv.NewTable[keyChange]("key_change")

// keyWarningPeriod is long enough to outlast unattended restarts, and ends the warning after an intended change.
const keyWarningPeriod = 30 * 24 * time.Hour

// recordKey stores the key's signature. After a key change it logs a warning at each start, until the previous key is
// restored or keyWarningPeriod has passed.
func (c *Core) recordKey() error {
	return c.DB.Update(func(tx *kv.Tx) error {
		change, _ := keyChanges.Get(tx, keySignatureKey)
		recent, changed := c.Clock.Since(change.At) < keyWarningPeriod, c.hasKeyChanged(tx)
		switch {
		case change.From == c.computeKeySignature():
			keyChanges.Delete(tx, keySignatureKey)
		case changed && !recent:
			last, _ := settings.Get(tx, keySignatureKey)
			keyChanges.Put(tx, keySignatureKey, keyChange{From: last, At: c.Clock.Now()})
		}
		if changed || recent {
			slog.Warn("the server's key has changed: connections and links that were made under another work only with that one")
		}
		settings.Put(tx, keySignatureKey, c.computeKeySignature())
		return nil
	})
}
