//go:build unix

package filesystem

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent/diff"
	"croft/internal/apierror"
)

type input = map[string]any

// fixture is a directory that contains the data directory and several symlinks. It has a private sibling directory.
type fixture struct {
	*Directory
	t testing.TB
}

func newFixture(t testing.TB, files map[string]string) fixture {
	f := fixture{&Directory{path: filepath.Join(t.TempDir(), "work")}, t}
	f.create(map[string]string{"../private/key": "SECRET", "var/data/key": "SECRET"})
	f.create(files)
	for name, target := range map[string]string{"out": "../private", "vault": "var/data", "dangling": "../private/new", "loop": "loop", "self": f.path} {
		require.NoError(t, os.Symlink(target, filepath.Join(f.path, name)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(f.path, "pipe"), 0o600))
	opened, err := Policy{Anywhere: true, DataDir: filepath.Join(f.path, "var/data")}.Open(f.path)
	require.NoError(t, err)
	t.Cleanup(func() { opened.Close() })
	return fixture{opened, t}
}

func (f fixture) create(files map[string]string) {
	for name, content := range files {
		name = filepath.Join(f.path, name)
		require.NoError(f.t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(f.t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func (f fixture) readContent(name string) string {
	content, err := os.ReadFile(filepath.Join(f.path, name))
	require.NoError(f.t, err)
	return string(content)
}

func encode(in input) json.RawMessage {
	encoded, _ := json.Marshal(in)
	return encoded
}

func (f fixture) call(tool string, in input) Result {
	result, err := f.Run(f.t.Context(), tool, encode(in))
	require.NoError(f.t, err)
	return result
}

func (f fixture) plan(tool string, in input) Plan {
	plan, err := f.Plan(tool, encode(in))
	require.NoError(f.t, err)
	return plan
}

func (f fixture) write(name, content string) diff.Change {
	change := *f.plan("write_file", input{"path": name, "content": content}).Change
	require.NoError(f.t, f.Apply(change))
	return change
}

func TestPolicy(t *testing.T) {
	f := newFixture(t, map[string]string{"src/a": "", "../work2/a": ""})
	t.Setenv("HOME", f.path)
	policy := Policy{Roots: []string{f.path}, DataDir: f.path + "/vault"}
	opened, err := policy.Open("~/self/src")
	require.NoError(t, err)
	defer opened.Close()
	assert.Equal(t, f.path+"/src", opened.Path())
	for dir, expected := range map[string]string{
		"~/out": "server allows", "~/../work2": "server allows", "~/var/data": "data directory", "~/none": "does not exist",
		"~/src/a": "not a folder", "~/pipe": "not a folder", "src": "full path",
	} {
		_, err := policy.Open(dir)
		assert.ErrorContains(t, err, expected, dir)
	}
	_, err = Policy{}.Open(f.path)
	assert.ErrorContains(t, err, "are off")
}

func TestFileToolsStayInside(t *testing.T) {
	f := newFixture(t, map[string]string{"a": "fine"})
	for _, name := range []string{"../private/key", f.path + "/../private/key", "out/key", "out/../private/key", "dangling", "vault/key", "var/data/key", "self/vault/new", "none/../vault/key"} {
		in := encode(input{"path": name, "content": "x", "old_string": "S", "new_string": "x", "pattern": "."})
		for _, tool := range []string{"read_file", "list_files", "search_files"} {
			_, err := f.Run(t.Context(), tool, in)
			assert.Equal(t, apierror.Forbidden, apierror.GetCode(err), "%s %s", tool, name)
		}
		for _, tool := range []string{"write_file", "edit_file"} {
			_, err := f.Plan(tool, in)
			assert.Equal(t, apierror.Forbidden, apierror.GetCode(err), "%s %s", tool, name)
		}
		assert.Equal(t, apierror.Forbidden, apierror.GetCode(f.Apply(diff.Change{Path: name, Created: true})), name)
	}
	assert.Equal(t, "a:1:fine", f.call("search_files", input{"pattern": "."}).Text)
	assert.NotContains(t, f.call("list_files", input{"glob": "*"}).Text, "key")
	assert.Equal(t, "fine", f.call("read_file", input{"path": f.path + "/self/a", "_intent": "look"}).Text)
}

func TestReading(t *testing.T) {
	f := newFixture(t, map[string]string{
		"a.txt": "one\ntwo\nthree", "long": strings.Repeat("x", 3*maxText) + "\nend\n", "i.png": "\x89PNG\r\n\x1a\n", "bin": "\x00\x01",
		".gitignore": "*.log\n!keep.log\n/build/\n", "x.log": "two", "keep.log": "two", "build/b.txt": "two", "src/build/c.txt": "TWO",
		"src/.gitignore": "d.txt", "src/d.txt": "two", "AGENTS.md": "Be brief.\n", "CLAUDE.md": "Be brief.",
	})
	assert.Equal(t, "two\n\n[Lines 2 to 2. Read on with offset 3.]", f.call("read_file", input{"path": "a.txt", "offset": 2, "limit": 1}).Text)
	assert.Contains(t, f.call("read_file", input{"path": "long"}).Text, "[Line 1 is cut")
	assert.Equal(t, "end\n", f.call("read_file", input{"path": "long", "offset": 2}).Text)
	assert.Equal(t, "image/png", f.call("read_file", input{"path": "i.png"}).MediaType)
	assert.Equal(t, "a.txt:2:two\nkeep.log:1:two\nsrc/build/c.txt:1:TWO", f.call("search_files", input{"pattern": "^two$", "ignore_case": true}).Text)
	assert.Equal(t, "build/b.txt", f.call("list_files", input{"path": "build", "glob": "*.txt"}).Text)
	assert.Equal(t, "src/.gitignore\nsrc/build/\nsrc/d.txt", f.call("list_files", input{"path": "src"}).Text)
	for expected, in := range map[string]input{
		"pipe or a device": {"path": "pipe"}, "loop of links": {"path": "loop"}, "is a directory": {"path": "src"}, "not UTF-8": {"path": "bin"},
		"does not exist": {"path": "none"}, "past the last line, 3": {"path": "a.txt", "offset": 9}, "needs path": {}, "path of read_file": {"path": 1},
	} {
		_, err := f.Run(t.Context(), "read_file", encode(in))
		assert.ErrorContains(t, err, expected)
	}
	found, err := f.SuggestPaths("C", 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"CLAUDE.md", "src/build/c.txt"}, found)
	instructions, err := f.ReadInstructions()
	require.NoError(t, err)
	assert.Equal(t, "# AGENTS.md\n\nBe brief.", instructions)
	for _, tool := range Tools {
		assert.True(t, json.Valid(tool.InputSchema), tool.Name)
	}
}

// The expected files are those that `git ls-files --others --exclude-standard` lists.
func TestIgnorePatternsMatchGit(t *testing.T) {
	for patterns, expected := range map[string]string{
		"*\n!*/\n!keep.txt": "a/keep.txt", "a/**\n!a/keep.txt": "a/keep.txt\nb.txt", "**/a/c.txt": "a/keep.txt\nb.txt", "[!b].txt": "a/keep.txt\nb.txt",
	} {
		f := newFixture(t, map[string]string{".gitignore": patterns, "b.txt": "", "a/keep.txt": "", "a/a/c.txt": ""})
		assert.Equal(t, expected, f.call("list_files", input{"glob": "*.txt"}).Text, patterns)
	}
}

func TestWriting(t *testing.T) {
	f := newFixture(t, map[string]string{"run.sh": "a\r\nb\r\nb\r\n", ".git/config": ""})
	require.NoError(t, os.Chmod(f.path+"/run.sh", 0o775))
	_, err := f.Plan("edit_file", encode(input{"path": "run.sh", "old_string": "b", "new_string": "c"}))
	assert.ErrorContains(t, err, "2 times")
	_, err = f.Plan("write_file", encode(input{"path": "run.sh"}))
	assert.ErrorContains(t, err, "needs path and content")

	plan := f.plan("edit_file", input{"path": "run.sh", "old_string": "a\nb", "new_string": "c\nd"})
	assert.Equal(t, EditRule, plan.Rule)
	require.NoError(t, f.Apply(*plan.Change))
	require.NoError(t, f.Apply(*plan.Change))
	assert.Equal(t, "c\r\nd\r\nb\r\n", f.readContent("run.sh"))
	info, err := os.Stat(f.path + "/run.sh")
	require.NoError(t, err)
	assert.EqualValues(t, 0o775, info.Mode())
	f.create(map[string]string{"run.sh": "mine"})
	assert.Equal(t, apierror.Conflict, apierror.GetCode(f.Apply(*plan.Change)))
	assert.Equal(t, "mine", f.readContent("run.sh"))

	require.NoError(t, os.Symlink(".git", f.path+"/innocent"))
	for _, name := range []string{".git/hooks/pre-commit", "innocent/config", "sub/.GIT", ".bashrc"} {
		assert.Empty(t, f.plan("write_file", input{"path": name, "content": "x"}).Rule, name)
		assert.Empty(t, f.plan("bash", input{"command": "touch " + name}).Rule, name)
	}
}

func TestRevertAllChecksEveryFileFirst(t *testing.T) {
	f := newFixture(t, map[string]string{"a": "1\n2\n3\n4\n", "b": "old\n"})
	changes := []diff.Change{f.write("a", "one\n2\n3\n4\n"), f.write("x/y/new", "1"), f.write("x/y/new", "2"), f.write("b", "new\n"), f.write("a", "ONE\n2\n3\n4\n")}
	f.create(map[string]string{"a": "ONE\n2\n3\nmine\n", "b": "mine\n"})
	assert.ErrorContains(t, f.RevertAll(changes), "kept: b")
	assert.Equal(t, "2", f.readContent("x/y/new"))
	assert.Equal(t, apierror.Conflict, apierror.GetCode(f.Revert(changes[1], nil)))

	f.create(map[string]string{"b": "new\n"})
	require.NoError(t, f.Revert(changes[3], []int{0}))
	require.NoError(t, f.RevertAll(changes))
	assert.Equal(t, "1\n2\n3\nmine\n", f.readContent("a"))
	assert.Equal(t, "old\n", f.readContent("b"))
	assert.NoFileExists(t, f.path+"/x/y/new")
	require.NoError(t, f.RevertAll(changes), "repeating it does nothing")
	assert.Equal(t, "1\n2\n3\nmine\n", f.readContent("a"))
}
