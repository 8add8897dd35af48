package main

import (
	"bufio"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

//go:embed workflows/*.ts
var sources embed.FS

const scope = "bench/main"

// croftServer is a server process that is configured through its command line, as a user would.
type croftServer struct {
	process       *exec.Cmd
	dir, url, key string
	// webhooks holds each workflow's path.
	webhooks map[string]string
}

// startCroft starts a server and saves the named workflows. If echo is set, it is the base URL of their http connection.
func startCroft(echo string, workflows ...string) (_ *croftServer, err error) {
	c := &croftServer{webhooks: map[string]string{}}
	if c.dir, err = os.MkdirTemp(*parentDirectory, "croft-bench"); err != nil {
		return nil, err
	}
	if err = c.start(); err == nil {
		err = c.setUp(echo, workflows)
	}
	if err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

var addressPattern = regexp.MustCompile(`running at (\S+),`)

func (c *croftServer) start() error {
	process := exec.Command(*binary, "--data", c.dir, "--listen", "127.0.0.1:0")
	log, err := process.StderrPipe()
	if err = cmp.Or(err, process.Start()); err != nil {
		return err
	}
	c.process = process
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if address := addressPattern.FindStringSubmatch(lines.Text()); address != nil {
			c.url = address[1]
			go io.Copy(os.Stderr, log) //nolint:errcheck // it ends with the server
			return nil
		}
	}
	return errors.New("the server did not start")
}

func (c *croftServer) setUp(echo string, workflows []string) error {
	key, err := c.runCommand("", "admin", "key", "--email", "bench@example.com")
	if c.key = strings.TrimSpace(string(key)); err == nil && echo != "" {
		_, err = c.runCommand(fmt.Sprintf(`{"base_url": %q}`, echo), "admin", "connect", "--provider", "http")
	}
	if err != nil {
		return err
	}
	for _, name := range workflows {
		source, _ := sources.ReadFile("workflows/" + name + ".ts") // a missing one does not compile
		args, _ := json.Marshal(map[string]string{"scope": scope, "workflow": name, "content": string(source)})
		reply, err := c.runCommand(string(args), "call", "workflow_write", "-")
		var envelope struct{ Triggers []struct{ URL string } }
		if err != nil || json.Unmarshal(reply, &envelope) != nil || len(envelope.Triggers) == 0 {
			return errors.Join(err, fmt.Errorf("%s did not go live: %s", name, reply))
		}
		c.webhooks[name] = strings.TrimPrefix(envelope.Triggers[0].URL, c.url)
	}
	return nil
}

func (c *croftServer) getWebhookURL(workflow string) string { return c.url + c.webhooks[workflow] }

func (c *croftServer) runCommand(stdin string, args ...string) ([]byte, error) {
	command := exec.Command(*binary, args...)
	command.Env = []string{"CROFT_DATA=" + c.dir, "CROFT_URL=" + c.url, "CROFT_SCOPE=" + scope, "CROFT_KEY=" + c.key}
	command.Stdin, command.Stderr = strings.NewReader(stdin), os.Stderr
	return command.Output()
}

func (c *croftServer) kill() {
	if c.process != nil {
		_ = c.process.Process.Kill()
		_ = c.process.Wait()
	}
}

func (c *croftServer) stop() {
	c.kill()
	_ = os.RemoveAll(c.dir)
}
