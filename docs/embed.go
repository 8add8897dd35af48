// Package docs embeds the pages that Croft also serves to models.
package docs

import _ "embed" // for go:embed

// SDK is the SDK reference.
//
//go:embed sdk.md
var SDK string
