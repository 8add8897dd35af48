package cli

import (
	"context"
	"encoding/json"

	"croft/app"
	"croft/runtime/store"
)

type adminRelease struct{ dataFlag }

func (c *adminRelease) Run(ctx context.Context) error { return c.runTaskOnExistingData(ctx, c) }

func (*adminRelease) runOnCore(_ context.Context, core *app.Core) (string, error) {
	if released, err := store.ReleaseRestoreHold(core.DB); !released || err != nil {
		return "Nothing was held.", err
	}
	return "Released: triggers and open runs go on.", nil
}

type adminCompact struct{ dataFlag }

func (c *adminCompact) Run(ctx context.Context) error { return c.runTaskOnExistingData(ctx, c) }

func (*adminCompact) runOnCore(_ context.Context, core *app.Core) (string, error) {
	before := core.DB.GetStats().Bytes
	if err := core.DB.Compact(); err != nil {
		return "", err
	}
	output, err := json.Marshal(map[string]int64{"bytes_before": before, "bytes": core.DB.GetStats().Bytes})
	return string(output), err
}
