// Package assets holds the naming rules shared by its sub-packages, which own what a workspace stores by name:
// document (JSON values), file (content on disk), artifact (hosted pages) and search (their full-text index).
// None of them depends on runs, MCP or the web.
package assets

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// MaxNameBytes limits the length of a name.
const MaxNameBytes = 1024

// CheckName returns an error if name is empty, too long or not plain text. kind labels it in the message.
func CheckName(kind, name string) error {
	switch {
	case name == "":
		return apierror.Invalid("the %s's name must not be empty", kind)
	case len(name) > MaxNameBytes:
		return apierror.Limit("the %s's name is %d bytes long; the limit is %d", kind, len(name), MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return apierror.Invalid("the %s's name %q must be UTF-8 text without control characters", kind, name)
	}
	return nil
}

// BuildNameKey returns the key of name under owner, which is a workspace or an org.
func BuildNameKey(owner uuid.UUID, name string) kv.Key { return kv.ID(owner).Text(name) }

// ListByName returns, in name order, the rows whose names start with prefix and sort
// after the given name. A limit of 0 means all of them.
func ListByName[Row any](tx *kv.Tx, table kv.Table[Row], owner uuid.UUID, prefix, after string, limit int) []Row {
	rows := []Row{}
	for _, row := range table.ScanFrom(tx, kv.ID(owner).TextPrefix(prefix), append(BuildNameKey(owner, after), 0)) {
		if rows = append(rows, row); len(rows) == limit {
			break
		}
	}
	return rows
}
