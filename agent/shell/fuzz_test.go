package shell

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzClassify(f *testing.F) {
	for _, seed := range []string{"ls -la | head -n 3", "cd a && grep -e x -- 'b c' 2>/dev/null", "echo $(rm a) # b", "git log --oneline", "sed -n 1,2p a; find . -name x", "cat <<E\na\nE"} {
		f.Add(seed)
	}
	inside := func(path string) bool { return !strings.HasPrefix(path, "/") && !strings.Contains(path, "..") }
	env := Environment{IsReadable: inside, IsTreeReadable: inside, IsRegularFile: inside, IsWritableByRule: inside, IsSafeRepository: inside}
	f.Fuzz(func(t *testing.T, command string) {
		classification := env.Classify(command)
		require.Equal(t, classification.ReadOnly, classification.Reason == "")
		require.False(t, env.Classify(command+"\n\nrm a").ReadOnly)
	})
}
