// Package examples embeds the example workflows, one in each directory.
package examples

import "embed"

// Files holds each example's source.
//
//go:embed */*.ts
var Files embed.FS
