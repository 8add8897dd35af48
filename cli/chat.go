package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"croft/agent"
	"croft/app"
)

type chatCommand struct {
	dataFlag
	Scope  string   `required:"" placeholder:"ORG/WORKSPACE" help:"The workspace whose model answers."`
	Folder []string `placeholder:"DIR" sep:"none" help:"A folder for the agent to work in."`
	Mode   string   `enum:"safe,ask,allow-all" default:"ask" placeholder:"safe|ask|allow-all" help:"With ask, a write runs only if a rule of yours allows it (default: ${default})."`
	Prompt []string `arg:"" help:"What to ask, or - to read it from standard input."`
}

func (c *chatCommand) Run(ctx context.Context) error {
	dir, err := c.resolveExistingDir()
	if err != nil {
		return err
	}
	if !isServerRunning(dir) {
		return fmt.Errorf("no server is running on %s; start one with croft, or with croft open", dir)
	}
	for i, folder := range c.Folder { // the server has a different working directory
		if c.Folder[i], err = filepath.Abs(folder); err != nil {
			return err
		}
	}
	if len(c.Prompt) == 1 && c.Prompt[0] == "-" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, agent.MaxTextBytes+1))
		if err != nil {
			return err
		}
		c.Prompt[0] = string(text)
	}
	answer, err := sendTask(ctx, dir, c)
	if err == nil {
		_, err = fmt.Println(answer)
	}
	return err
}

func (c *chatCommand) runOnServer(ctx context.Context, croft *app.App) (string, error) {
	access, err := getOperatorAccess(croft.Core, c.Scope)
	if err != nil {
		return "", err
	}
	setup := agent.Setup{Mode: agent.Mode(c.Mode)}
	for _, folder := range c.Folder {
		setup.Sources = append(setup.Sources, agent.Source{Directory: folder})
	}
	return croft.Chats.RunUnattended(ctx, access, setup, strings.Join(c.Prompt, " "))
}
