package cli

import (
	"croft/kv"
)

// version is set for a release with -ldflags "-X croft/cli.version=…".
var version = "0.1.0-dev"

type versionCommand struct{}

func (versionCommand) Run() error {
	return printJSON(map[string]any{"version": version, "data_format": kv.GetFormatVersion()})
}
