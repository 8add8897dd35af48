package skill

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseAcceptsCommonFileVariants(t *testing.T) {
	for source, expected := range map[string][3]string{
		"---\nname: pdf\ndescription: Fill forms.\nmetadata:\n  v: 1\n---\n\nOne\n---\nTwo\n": {"pdf", "Fill forms.", "One\n---\nTwo"},
		"\uFEFF---\r\nname: PDF Tools\r\ndescription: >\r\n  a\r\n  b\r\n---\r\nBody\r\n":     {"pdf-tools", "a b", "Body"},
		"---\nname: x\ndescription: Use when: asked\n---\nBody":                               {"x", "Use when: asked", "Body"},
		"---\nname:\u00A0x\n---\nBody":                                                        {"x", "Body", "Body"},
		"# Release notes\n\nBe brief.\n":                                                      {"release-notes", "Be brief.", "# Release notes\n\nBe brief."},
		"---\n---\n# A\n---\nb":                                                               {"a", "---", "# A\n---\nb"},
	} {
		s, err := Parse([]byte(source))
		require.NoError(t, err, source)
		assert.Equal(t, expected, [3]string{s.Name, s.Description, s.Body})
	}
	for source, expected := range map[string]string{
		"": "no instructions", "Be brief.": "no name", "---\nname: x\n": "no closing", "---\nname: [\n---\nb": "front matter",
		"\xff\xfe#\x00": "UTF-8", "# " + strings.Repeat("a", 65): "64 characters", strings.Repeat("a", MaxMarkdown+1): "256 kB",
	} {
		_, err := Parse([]byte(source))
		assert.ErrorContains(t, err, expected)
	}
}

func TestReadDirectory(t *testing.T) {
	fsys := fstest.MapFS{
		"README.md":                      {Data: []byte("not bundled")},
		".claude/skills/pdf/SKILL.md":    {Data: []byte("Fill forms.")},
		".claude/skills/pdf/bin/fill.py": {Data: []byte("print()")},
		".claude/skills/pdf/link":        {Data: []byte("../../../README.md"), Mode: fs.ModeSymlink},
		".claude/skills/pdf/in/skill.md": {Data: []byte("---\nname: inner\n---\nNested.")},
		".claude/skills/pdf/in/a.txt":    {Data: []byte("a")},
		"node_modules/x/SKILL.md":        {Data: []byte("Not ours.")},
	}
	skills, err := ReadDirectory(fsys)
	require.NoError(t, err)
	assert.Equal(t, []Skill{
		{"inner", "Nested.", "Nested.", map[string][]byte{"a.txt": []byte("a")}},
		{"pdf", "Fill forms.", "Fill forms.", map[string][]byte{"bin/fill.py": []byte("print()")}},
	}, skills)

	for expected, bad := range map[string]fstest.MapFS{
		"no SKILL.md":           {"a.md": {}},
		"a/SKILL.md: the skill": {"a/SKILL.md": {}},
		"both named a":          {"a/SKILL.md": {Data: []byte("x")}, "b/a/SKILL.md": {Data: []byte("y")}},
		"a/big takes":           {"a/SKILL.md": {Data: []byte("x")}, "a/big": {Data: make([]byte, maxSkillSize)}},
	} {
		_, err := ReadDirectory(bad)
		assert.ErrorContains(t, err, expected)
	}
}
