package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	gitDiffOptions = "-Rabpsuwz -CMU? --cached --staged --check --compact-summary --exit-code --name-only --name-status --no-color " +
		"--no-ext-diff --no-patch --no-renames --numstat --patch --quiet --raw --shortstat --summary --ignore-all-space " +
		"--color? --diff-filter= --stat? --unified? --word-diff? "
	gitLogOptions = gitDiffOptions + "-0i -n# -GLS= --abbrev-commit --all --count --first-parent --follow --graph --merges --no-merges " +
		"--oneline --reverse --max-count# --skip# --after= --author= --before= --grep= --since= --until= --date= --decorate? --format? --pretty?"
	gitListOptions = "--list --contains --merged --no-merged --points-at --sort= --format= "
)

// gitCommands omits grep, which follows a symlink that has replaced a tracked directory.
var gitCommands = map[string]options{
	"blame":      parseOptionSpec("-elsw -L= --porcelain --date="),
	"branch":     parseOptionSpec(gitListOptions + "-arv --all --remotes --show-current --verbose --no-color"),
	"cat-file":   parseOptionSpec("-epst"),
	"describe":   parseOptionSpec("--all --always --long --tags --abbrev?"),
	"diff":       parseOptionSpec(gitDiffOptions),
	"log":        parseOptionSpec(gitLogOptions),
	"ls-files":   parseOptionSpec("-cdmosz --cached --deleted --modified --others --stage --exclude-standard"),
	"ls-tree":    parseOptionSpec("-dlrtz --name-only"),
	"merge-base": parseOptionSpec("--all --is-ancestor"),
	"remote":     parseOptionSpec("-v --verbose"),
	"rev-list":   parseOptionSpec(gitLogOptions),
	"rev-parse":  parseOptionSpec("--abbrev-ref --is-inside-work-tree --show-toplevel --verify --short?"),
	"shortlog":   parseOptionSpec("-ens --all --no-merges --since="),
	"show":       parseOptionSpec(gitLogOptions),
	"stash list": parseOptionSpec("--oneline"),
	"status":     parseOptionSpec("-bsvz -u? --branch --short --ignored? --porcelain? --untracked-files?"),
	"tag":        parseOptionSpec(gitListOptions + "-l -n?"),
}

func (c *classifier) checkGit(args []word) error {
	if len(args) > 0 && args[0].text == "--no-pager" {
		args = args[1:]
	}
	if len(args) == 0 {
		return errors.New("git is given no command")
	}
	command, args := args[0].text, args[1:]
	if command == "stash" && len(args) > 0 {
		command, args = "stash "+args[0].text, args[1:]
	}
	allowed, known := gitCommands[command]
	if !known {
		return fmt.Errorf("git %s is not known to only read", command)
	}
	a, err := allowed.parse("git "+command, args)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(a.operands, func(w word) bool { return strings.HasPrefix(w.text, "-") }); i >= 0 {
		return fmt.Errorf("git may read %s as an option", a.operands[i].text)
	}
	names := command == "branch" || command == "tag" || command == "remote"
	if names && len(a.operands) > 0 && !a.hasAnyOption("-l --list --contains --merged --no-merged --points-at") {
		return fmt.Errorf("git %s %s changes the repository", command, a.operands[0].text)
	}
	if slices.ContainsFunc(args, func(w word) bool { return strings.Contains(w.text, "%G") || strings.Contains(w.text, "signature") }) {
		return errors.New("checking signatures starts another program")
	}
	if err := checkEach(slices.Concat(a.paths, a.operands), c.checkReadable); err != nil {
		return err
	}
	if c.IsSafeRepository == nil || slices.ContainsFunc(c.dirs, func(dir string) bool { return !c.IsSafeRepository(dir) }) {
		return errors.New("git could reach outside the folder here, or start a program that the repository's settings name")
	}
	return nil
}
