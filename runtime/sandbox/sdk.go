package sandbox

import "embed"

// SDK holds the TypeScript that is compiled into every bundle, so a run keeps the SDK that it started with. sdk/croft.d.ts is
// its public interface.
//
//go:embed sdk/*.ts
var SDK embed.FS
