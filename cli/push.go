package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"croft/runtime/compile"
	"croft/runtime/connector"
	"croft/runtime/workflow"
)

type pushCommand struct {
	checkoutFlags
	Dir      string `arg:"" type:"existingdir" help:"The directory that holds index.ts."`
	Workflow string `help:"The workflow's name. By default that of the last pull or push, or else the directory's."`
	DryRun   bool   `help:"Check the source and save nothing."`
	Force    bool   `help:"Overwrite changes that were made on the server since the last pull or push."`
}

// envelope is the part of workflow.Envelope that push prints.
type envelope struct {
	OK               bool
	ID               string `json:"workflow_id"`
	Hash, URL        string
	State            workflow.State
	Errors, Lints    []compile.Diagnostic
	Tests            []workflow.TestResult
	ConnectionIssues []connector.Issue `json:"connection_issues"`
	Triggers         []struct {
		Type, Schedule, URL string
		Next                []string
	}
}

func (p *pushCommand) Run(ctx context.Context) error {
	root, err := os.OpenRoot(p.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	c, err := p.openCheckout(ctx, p.Dir)
	if err != nil {
		return err
	}
	defer c.session.Close()
	name := cmp.Or(p.Workflow, c.base.Workflow, filepath.Base(p.Dir)) // which kong has made absolute
	remote, err := c.findWorkflow(ctx, name)
	if err != nil {
		return err
	}
	files, err := readSourceFiles(root, remote.Files)
	if err == nil && !p.Force {
		err = c.checkUnchanged(ctx, name, remote, files)
	}
	if err != nil {
		return err
	}
	changes := map[string]*string{}
	for _, remotePath := range remote.Files {
		changes[remotePath] = nil
	}
	for file, text := range files {
		changes[file] = &text
	}
	reply, err := callTool(ctx, c.session, "workflow_write",
		map[string]any{"scope": c.scope, "workflow": name, "files": changes, "expected_hash": remote.Hash, "dry_run": p.DryRun})
	if err != nil {
		return err
	}
	var result envelope
	if err = json.Unmarshal(reply, &result); err == nil && !p.DryRun {
		err = c.saveBase(root, remoteWorkflow{ID: result.ID, Name: cmp.Or(remote.Name, name), Hash: result.Hash}, files)
	}
	if err != nil {
		return err
	}
	p.printEnvelope(result)
	return p.reportOutcome(name, result)
}

var relativeImportPattern = regexp.MustCompile(`\b(?:from|import)\s*\(?\s*["'](\.\.?/[^"'\n]+)["']`)

// readSourceFiles reads the code files, the files that they import, and the files in known. Other files, such as notes or keys,
// are not pushed.
func readSourceFiles(root *os.Root, known []string) (map[string]string, error) {
	if _, err := root.Stat(compile.Entry); err != nil {
		return nil, fmt.Errorf("%s has no %s", root.Name(), compile.Entry)
	}
	var present []string
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && isHidden(name); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && !entry.IsDir():
			present = append(present, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	files, err := readFiles(root, slices.DeleteFunc(slices.Clone(present), func(name string) bool { return !isCode(name) }))
	if err != nil {
		return nil, err
	}
	referenced := slices.Clone(known)
	for name, code := range files {
		for _, match := range relativeImportPattern.FindAllStringSubmatch(code, -1) {
			referenced = append(referenced, path.Join(path.Dir(name), match[1]))
		}
	}
	others, err := readFiles(root, slices.DeleteFunc(present, func(name string) bool { return isCode(name) || !slices.Contains(referenced, name) }))
	maps.Copy(files, others)
	for name, text := range files {
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", name)
		}
	}
	return files, err
}

// checkUnchanged returns an error if the server's version is not the one that this directory is based on.
func (c *checkout) checkUnchanged(ctx context.Context, name string, remote remoteWorkflow, files map[string]string) error {
	switch {
	case remote.ID == "" && c.base.Scope == c.scope && c.base.Workflow == name:
		return fmt.Errorf("%s is no longer on the server; make it again with --force", name)
	case remote.ID == "" || remote.Hash == c.base.Hash:
		return nil
	}
	remoteFiles, err := c.downloadFiles(ctx, remote)
	switch {
	case err != nil || maps.Equal(remoteFiles, files):
		return err
	case remote.ID != c.base.ID:
		return fmt.Errorf("%s already has a workflow %s, and this directory was not pulled from it; name another with --workflow, or overwrite it with --force", c.scope, name)
	}
	return fmt.Errorf("%s has changed on the server since the last pull or push; get the change with croft pull, or overwrite it with --force", name)
}

func (p *pushCommand) printEnvelope(result envelope) {
	dir := p.Dir
	if workingDir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(workingDir, dir); err == nil && filepath.IsLocal(relative) {
			dir = relative
		}
	}
	report := func(file string, line, column int, message, more string) {
		fmt.Printf("%s:%d:%d: %s\n", filepath.Join(dir, cmp.Or(file, compile.Entry)), max(line, 1), column, message)
		for line := range strings.Lines(more) {
			fmt.Println("    " + strings.TrimSuffix(line, "\n"))
		}
	}
	for i, d := range slices.Concat(result.Errors, result.Lints) {
		severity := "warning"
		if i < len(result.Errors) {
			severity = "error"
		}
		report(d.File, d.Line, d.Column, fmt.Sprintf("%s: %s [%s]", severity, d.Message, d.Code), d.Hint)
	}
	for _, test := range result.Tests {
		if !test.Passed {
			report(test.File, test.Line, 1, fmt.Sprintf("error: the test %q fails", test.Name), test.Diff)
		}
	}
	for _, issue := range result.ConnectionIssues {
		fmt.Printf("connection %s: %s; see %s\n", issue.Alias, issue.Status, issue.URL)
	}
	for _, trigger := range result.Triggers {
		words := strings.Fields(fmt.Sprint("trigger: ", trigger.Type, " ", trigger.Schedule, " ", trigger.URL))
		if len(trigger.Next) > 0 {
			words = append(words, "(next at "+trigger.Next[0]+")")
		}
		fmt.Println(strings.Join(words, " "))
	}
}

func (p *pushCommand) reportOutcome(name string, result envelope) error {
	outcome := fmt.Sprintf("%s is live: %s", name, result.URL)
	switch {
	case !result.OK && p.DryRun:
		return fmt.Errorf("%s does not compile; nothing was saved", name)
	case !result.OK:
		return fmt.Errorf("%s does not compile; it was saved, but is not live", name)
	case p.DryRun:
		outcome = name + " compiles; nothing was saved"
	case result.State != workflow.Active:
		outcome = fmt.Sprintf("%s is saved, and is %s: %s", name, result.State, result.URL)
	}
	if slices.ContainsFunc(result.Tests, func(test workflow.TestResult) bool { return !test.Passed }) {
		return errors.New("a pinned test fails, though " + outcome)
	}
	fmt.Println(outcome)
	return nil
}
