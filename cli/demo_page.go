package cli

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"croft/app"
	"croft/assets/artifact"
	"croft/examples"
	"croft/kv"
	"croft/oauth/account"
)

// publishDemoPage appends a month of earlier orders, and returns the URL of a dashboard artifact for them.
func publishDemoPage(ctx context.Context, croft *app.App, access account.Access) (url string, err error) {
	if _, err := croft.MCP.Call(ctx, access.Identity(), "records_append", map[string]any{
		"scope": demoScope, "stream": "orders", "rows": generateDemoOrders(time.Now().UTC()), "idempotency_key": "earlier orders",
	}); err != nil {
		return "", err
	}
	page := artifact.Change{Title: new("Orders dashboard"), HTML: &examples.DashboardHTML}
	published, err := kv.Read(croft.DB, func(tx *kv.Tx) ([]artifact.Artifact, error) { return croft.Artifacts.List(tx, access, "", 0) })
	if err = errors.Join(err, json.Unmarshal(examples.DashboardReads, &page.Reads)); err != nil {
		return "", err
	}
	for _, existing := range published {
		if existing.Title == *page.Title {
			return existing.URL, nil
		}
	}
	existing, err := croft.Artifacts.Create(ctx, access, page)
	return existing.URL, err
}

func generateDemoOrders(today time.Time) (rows []map[string]any) {
	items := []struct {
		name  string
		price float64
	}{{"kettle", 49.5}, {"teapot", 32}, {"mug", 12.5}, {"tray", 24}, {"strainer", 8}, {"caddy", 18}}
	random := rand.New(rand.NewPCG(4, 2))
	for daysAgo := 29; daysAgo > 1; daysAgo-- {
		for range 3 + (30-daysAgo)/8 + random.IntN(3) {
			item := items[random.IntN(len(items))]
			rows = append(rows, map[string]any{"date": today.AddDate(0, 0, -daysAgo).Format(time.DateOnly), "item": item.name, "total": item.price})
		}
	}
	return rows
}
