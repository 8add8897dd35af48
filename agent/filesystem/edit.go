package filesystem

import (
	"strings"

	"croft/agent/diff"
	"croft/internal/apierror"
)

// EditRule is the rule that covers write_file and edit_file.
const EditRule = "edit files"

func (d *Directory) planWrite(tool string, a arguments) (Plan, error) {
	rel, err := d.resolve(a.Path)
	if err != nil {
		return Plan{}, err
	}
	current, err := d.readState(rel)
	if err != nil {
		return Plan{}, err
	}
	change := &diff.Change{Path: rel, Before: current.content, Created: !current.exists, Mode: current.mode}
	plan := Plan{Writes: true, Title: "Write " + rel, Rule: EditRule, Change: change}
	switch {
	case tool == "write_file":
		change.After = []byte(*a.Content)
	case !current.exists:
		return Plan{}, apierror.New(apierror.NotFound, "%s does not exist", rel).WithHint("write_file creates a file.")
	default:
		plan.Title = "Edit " + rel
		if change.After, err = replaceText(string(current.content), a); err != nil {
			return Plan{}, err
		}
	}
	if len(change.After) > maxFile {
		return Plan{}, newTooLargeError(rel)
	}
	if d.isSensitive(rel) {
		plan.Rule, plan.Reason = "", "settings kept there can make other programs run commands"
	}
	return plan, nil
}

func replaceText(content string, a arguments) ([]byte, error) {
	from, to := a.Old, *a.New
	// Models write \n regardless of the file's line endings.
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && (crlf == strings.Count(content, "\n") || !strings.Contains(content, from)) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		from, to = toCRLF.Replace(from), toCRLF.Replace(to)
	}
	switch count := strings.Count(content, from); {
	case from == to:
		return nil, apierror.Invalid("old_string and new_string are the same")
	case count == 0:
		return nil, apierror.Invalid("old_string does not occur in %s", a.Path).WithHint("Read the file again and copy the text exactly, with its whitespace.")
	case count > 1 && !a.ReplaceAll:
		return nil, apierror.Invalid("old_string occurs %d times in %s", count, a.Path).WithHint("Include more of the text around it, or set replace_all.")
	case len(content)+count*(len(to)-len(from)) > maxFile:
		return nil, newTooLargeError(a.Path)
	}
	return []byte(strings.ReplaceAll(content, from, to)), nil
}

func newTooLargeError(name string) error {
	return apierror.Limit("%s would be larger than the limit of %d MB", name, maxFile>>20)
}
