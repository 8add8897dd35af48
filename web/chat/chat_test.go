package chat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/diff"
)

func TestPermissionPromptShowsEveryArgument(t *testing.T) {
	call := agent.Call{Input: []byte(`{"command": "ls \u202e\r", "_intent": "look", "command": "rm x", "n": [1]}`)}
	assert.Equal(t, [][2]string{{"command", "ls ‹U+202E›‹U+000D›"}, {"command", "rm x"}, {"n", "[\n  1\n]"}}, listArguments(call))
}

func TestDiffPagesContainEachLineOnce(t *testing.T) {
	change, seen := diff.Change{After: []byte(strings.Repeat("line\n", 2*linesPerPage+1)), Created: true}, 0
	for page := (diffPage{remainingLines: 1}); page.remainingLines > 0; {
		page = buildDiffPage(agent.Call{}, 0, change, page.nextLine)
		for _, line := range page.hunks[0].Lines {
			seen++
			require.Equal(t, seen, line.New)
		}
	}
	assert.Equal(t, 2*linesPerPage+1, seen)
}

func TestParseSkillsFromFileArchiveOrDirectory(t *testing.T) {
	markdown := []byte("# Terse\nBe brief.")
	directory := []agent.File{{Name: "terse/SKILL.md", Data: markdown}}
	for _, upload := range [][]agent.File{{{Name: "SKILL.md", Data: markdown}}, {{Name: "terse.zip", Data: zipFiles(directory)}}, directory} {
		skills, err := parseSkills(upload)
		require.NoError(t, err)
		assert.Equal(t, "terse", skills[0].Name, upload[0].Name)
	}
	_, err := parseSkills([]agent.File{{Name: "terse.zip", Data: zipFiles(directory)[:40]}})
	assert.ErrorContains(t, err, "nor a whole zip archive")
}
