package agent_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/internal/apierror"
)

func TestRedoTurnRestoresEverythingThatUndoRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.AllowAll,
		callBash("mv .env .env.local; rm old; chmod 700 script; echo 1 > temporary; echo 1 > twice"), callBash("rm temporary"), callWriteFile("twice", "2"))
	for name, content := range map[string]string{".gitignore": ".env\n", ".env": "KEY=\x00\xff", "old": "old", "script": "true"} {
		f.writeFile(name, content)
	}
	// readFiles maps each file's name to its mode and content.
	readFiles := func() map[string]string {
		entries, err := os.ReadDir(f.dir)
		require.NoError(t, err)
		files := map[string]string{}
		for _, entry := range entries {
			info, err := entry.Info()
			require.NoError(t, err)
			files[entry.Name()] = info.Mode().String() + f.readFile(entry.Name())
		}
		return files
	}
	f.send("go")
	expected, turn := readFiles(), f.listMessages(agent.Person)[0].Turn
	assert.Equal(t, apierror.Conflict, apierror.GetCode(f.Chats.RedoTurn(f.Access, f.chatID, turn)))
	for range 2 {
		require.NoError(t, f.Chats.RevertTurn(f.Access, f.chatID, turn))
		assert.Len(t, readFiles(), 3)
		assert.Equal(t, "old", f.readFile("old"))
		f.Restart(time.Minute)
		require.NoError(t, f.Chats.RedoTurn(f.Access, f.chatID, turn))
		assert.Equal(t, expected, readFiles())
	}

	require.NoError(t, f.Chats.Revert(f.Access, f.chatID, f.listCalls()[0].CallIndex, 0, -1))
	f.writeFile(".env.local", "a later edit")
	assert.ErrorContains(t, f.Chats.RedoTurn(f.Access, f.chatID, turn), ".env.local")
	assert.Equal(t, "a later edit", f.readFile(".env.local"))
	require.NoError(t, os.Remove(filepath.Join(f.dir, ".env.local")))
	require.NoError(t, f.Chats.RedoTurn(f.Access, f.chatID, turn))
	assert.Equal(t, expected, readFiles())
	assert.Contains(t, f.listTexts(agent.Note), "The person reapplied a turn's changes to .env.local.")
}
