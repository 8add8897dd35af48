// Package diff owns the change to one file: its hunks, its patch and its revert. It does no I/O.
package diff

import (
	"bytes"
	"io/fs"
	"unicode/utf8"
)

// Change is one file before and after a tool ran.
type Change struct {
	Path             string // slash-separated, relative to the attached directory
	Before, After    []byte
	Created, Deleted bool
	Mode             fs.FileMode // after the change, or before a deletion
	OldMode          fs.FileMode // zero unless the change altered the mode
	Omitted          bool        // the content was not stored, so the change cannot be displayed or reverted
}

// Invert returns the change that undoes c.
func (c Change) Invert() Change {
	c.Before, c.After, c.Created, c.Deleted = c.After, c.Before, c.Deleted, c.Created
	if c.OldMode != 0 {
		c.Mode, c.OldMode = c.OldMode, c.Mode
	}
	return c
}

// IsBinary reports whether either version is not text. A binary change has no hunks, and is reverted as a whole.
func (c Change) IsBinary() bool { return !IsText(c.Before) || !IsText(c.After) }

// IsText reports whether content is UTF-8 without NUL bytes.
func IsText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 && utf8.Valid(content) }

// CountLines returns how many lines were added and removed.
func (c Change) CountLines() (added, removed int) {
	for _, group := range c.compare().groups {
		for _, e := range group {
			added += e.ReplEnd - e.ReplStart
			removed += e.End - e.Start
		}
	}
	return added, removed
}
