package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"croft/app"
	"croft/runtime/demo"
)

const (
	demoEmail = "me@example.com"
	demoScope = "demo/orders"
)

// runDemo runs the example, prints the run as an agent would read it, and returns a sign-in link.
func runDemo(ctx context.Context, croft *app.App) (signIn string, err error) {
	access, err := croft.Accounts.AdminAccess(demoEmail, demoScope)
	if err != nil {
		return "", err
	}
	fmt.Fprintln(os.Stderr, "Appending three rows to the stream orders, writing the workflow daily-report, and running it once")
	started, err := demo.Run(ctx, access, croft.Engine, croft.Workflows, "orders")
	if err != nil {
		return "", fmt.Errorf("the demo: %w", err)
	}
	run, err := croft.Engine.WaitUntilIdle(ctx, access, started.ID.String(), time.Minute)
	if err != nil {
		return "", err
	}
	content, err := croft.MCP.Read(ctx, access.Identity(), "croft://"+demoScope+"/runs/"+run.ID.String())
	if err == nil {
		err = printJSON(json.RawMessage(content.Text))
	}
	if err != nil {
		return "", err
	}
	page, err := publishDemoPage(ctx, croft, access)
	if err != nil {
		return "", fmt.Errorf("the demo's page: %w", err)
	}
	fmt.Fprintln(os.Stderr, "A live page with a chart of the orders is at", page)
	fmt.Fprintf(os.Stderr, "The run is %s. Its scope is %s, and you sign in as %s.\n", strings.ReplaceAll(string(run.Status), "_", " "), demoScope, demoEmail)
	return croft.Accounts.AdminLogin(demoEmail)
}
