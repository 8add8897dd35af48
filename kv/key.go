package kv

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Key is a row's key or a prefix of one. Keys sort by their parts, in order. Each method returns a new key and does not
// modify the receiver.
type Key []byte

// ID starts a key with an id. In a workspace table that id is the workspace's.
func ID(id uuid.UUID) Key { return id[:] }

// Text starts a key with a terminated string.
func Text(text string) Key { return Key(nil).Text(text) }

// Time starts a key with a time.
func Time(at time.Time) Key { return Key(nil).Time(at) }

// ID adds an id.
func (k Key) ID(id uuid.UUID) Key { return slices.Concat(k, id[:]) }

// Int adds a number that is not negative.
func (k Key) Int(n int64) Key { return binary.BigEndian.AppendUint64(slices.Clip(k), uint64(n)) }

// Time adds a time, to the millisecond. Times before 1970 all sort first.
func (k Key) Time(at time.Time) Key { return k.Int(max(at.UnixMilli(), 0)) }

// Text adds a terminated string, so Text("a") is not a prefix of Text("ab").
func (k Key) Text(text string) Key { return append(k.TextPrefix(text), 0, 1) }

// TextPrefix is the prefix of every Text part that starts with text.
func (k Key) TextPrefix(text string) Key {
	return append(slices.Clip(k), strings.ReplaceAll(text, "\x00", "\x00\xff")...)
}

// getUpperBound returns the first key after all keys that start with k, or nil if there is none.
func (k Key) getUpperBound() Key {
	for i, b := range slices.Backward(k) {
		if b != 0xff {
			return append(slices.Clone(k[:i]), b+1)
		}
	}
	return nil
}

// NewID returns a UUID that sorts after every earlier one from this process.
func NewID() uuid.UUID { return uuid.Must(uuid.NewV7()) }
