package workflow

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/oauth/account"
	"croft/runtime/compile"
)

const (
	maxFiles       = 200
	maxSourceBytes = 2 * limits.MB
)

var validPath = regexp.MustCompile(`^[\w./-]{1,200}\.\w{1,10}$`)

// Write sets files of a workflow, and creates the workflow if needed. A nil text deletes its file.
func (s *Service) Write(ctx context.Context, access account.Access, change Change, texts map[string]*string) (Envelope, error) {
	return s.revise(ctx, access, change, func(files map[string]string) (string, error) {
		for path, text := range texts {
			if text == nil {
				delete(files, cleanPath(path))
			} else {
				files[cleanPath(path)] = *text
			}
		}
		return "", nil
	})
}

// WriteFile is Write for one file. path defaults to index.ts, and is always index.ts for a new workflow.
func (s *Service) WriteFile(ctx context.Context, access account.Access, change Change, path, text string) (Envelope, error) {
	return s.revise(ctx, access, change, func(files map[string]string) (note string, err error) {
		target := cleanPath(path)
		if len(files) == 0 && target != compile.Entry {
			note, target = fmt.Sprintf("a new workflow starts with %s, so the content was saved there and not as %.200q", compile.Entry, path), compile.Entry
		}
		files[target] = text
		return note, nil
	})
}

// Edit is a replacement of text in one file.
type Edit struct {
	Path, Old, New string
	// All replaces every match; otherwise there must be exactly one.
	All bool
}

// Edit replaces text in a file of an existing workflow.
func (s *Service) Edit(ctx context.Context, access account.Access, change Change, edit Edit) (Envelope, error) {
	return s.revise(ctx, access, change, func(files map[string]string) (string, error) {
		path := cleanPath(edit.Path)
		text, found := files[path]
		count := strings.Count(text, edit.Old)
		switch {
		case len(files) == 0:
			return "", apierror.NewNotFound()
		case !found:
			return "", apierror.Invalid("the workflow has no file %.200q", path).
				WithHint("Its files are %s.", strings.Join(slices.Sorted(maps.Keys(files)), ", "))
		case edit.Old == "":
			return "", apierror.Invalid("old_string is empty").WithHint("To replace a whole file, use workflow_write.")
		case count == 0 || count > 1 && !edit.All:
			return "", newMatchCountError(path, count)
		case len(text)+count*(len(edit.New)-len(edit.Old)) > maxSourceBytes:
			return "", errSourceSize
		}
		files[path] = strings.ReplaceAll(text, edit.Old, edit.New)
		return "", nil
	})
}

func newMatchCountError(path string, count int) error {
	hint := "Quote more of the text around it, or set replace_all."
	if count == 0 {
		hint = "It must match exactly, white space included. Read the file again."
	}
	return apierror.New("match_count", "old_string matches %d times in %s", count, path).
		WithHint("%s", hint).WithDetails(map[string]any{"count": count})
}

func cleanPath(path string) string {
	return cmp.Or(strings.TrimPrefix(strings.TrimPrefix(path, "./"), "/"), compile.Entry)
}

var errSourceSize = apierror.Limit("the workflow's source is larger than the limit of %d MB", maxSourceBytes/limits.MB)

func checkFiles(files map[string]string) error {
	if len(files) == 0 {
		return apierror.Invalid("a workflow needs at least one file").WithHint("%s", compile.MinimalWorkflow)
	}
	if len(files) > maxFiles {
		return apierror.Limit("the workflow has %d files; the limit is %d", len(files), maxFiles)
	}
	size := 0
	for path, text := range files {
		if !validPath.MatchString(path) || !fs.ValidPath(path) {
			return apierror.Invalid("%.200q cannot be a file's path", path).
				WithHint(`Use letters, digits, "-", "_" and "/", and an extension: "lib/format.ts".`)
		}
		size += len(text)
	}
	if size > maxSourceBytes {
		return errSourceSize
	}
	return nil
}
