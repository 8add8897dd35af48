package records

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/apierror"
	"croft/internal/seeded"
	"croft/records/internal/engine"
)

func TestDamageToAnyBlockIsNamedAndNeverGivesOtherRows(t *testing.T) {
	const block = 64 << 10
	f := newFixture(t)
	for i := range 2 { // the first is folded into the file, and the second is left in its log
		f.reopen(f.limits)
		f.append("s", fmt.Sprintf(`[{"a": %d, "text": %q}]`, i, strings.Repeat("x", 3000)))
		f.queryRows("FROM s")
	}
	expected, name := f.queryRows("FROM s"), f.resolvePath(f.access.Workspace().String()+"/"+engine.FileName)
	f.killWorker()
	read := func(name string) []byte {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		return content
	}
	original, log := read(name), read(name+".wal")

	unopened := 0
	for at := len(original) - block/2; at > block/2; at -= block {
		damaged := slices.Clone(original)
		copy(damaged[at:], "damage")
		require.NoError(t, os.WriteFile(name, damaged, 0o600))
		require.NoError(t, os.WriteFile(name+".wal", log, 0o600))
		if _, err := f.tryQuery("SELECT 1", ""); err != nil {
			unopened++
			assert.True(t, slices.Equal(damaged, read(name)) && slices.Equal(log, read(name+".wal")), "a file that does not open is left as it is")
		}
		if result, err := f.tryQuery("FROM s", ""); err == nil {
			assert.Equal(t, expected, string(result.Rows))
		} else {
			assert.Empty(t, apierror.GetCode(err), "the query did not cause the error")
			assert.ErrorContains(t, err, name)
			assert.Contains(t, apierror.ToPublic(err).Message, "records are damaged")
		}
		f.killWorker()
	}
	assert.NotZero(t, unopened)
}

func TestASnapshotFailsUnlessEveryRowSurvivesAFlippedByte(t *testing.T) {
	f := newFixture(t)
	for i := range 2 { // the first is folded into the file, and the second is left in its log
		f.reopen(f.limits)
		f.append("s", "["+joinItems(3000, func(row int) string { return fmt.Sprintf(`{"n": %d, "text": "row %x"}`, row*row, row*7919+i) })+"]")
		f.queryRows("FROM s")
	}
	const checksumQuery = "SELECT count(*), bit_xor(hash(n, text, _appended_at)) FROM s"
	expected, file := f.queryRows(checksumQuery), f.getFilePath(f.access.Workspace())
	f.killWorker()
	paths, originals := []string{file, file + ".wal"}, map[string][]byte{}
	for _, path := range paths {
		var err error
		originals[path], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	seeded.Check(t, 30, func(t *rapid.T) {
		damagedPath := rapid.SampledFrom(paths).Draw(t, "path")
		for path, original := range originals {
			content := slices.Clone(original)
			if path == damagedPath {
				// Drawn integers favour small values, so the offset is spread by a prime.
				content[rapid.IntRange(0, len(content)).Draw(t, "offset")*104729%len(content)] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
			}
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
		if err := f.Snapshot(context.Background(), func(string) error { return nil }, func() error { return nil }); err != nil {
			require.ErrorContains(t, err, "acme/main")
			require.Contains(t, apierror.ToPublic(err).Message, "records are damaged", "%v", err)
			require.Error(t, f.CheckHealth())
		} else {
			result, err := f.tryQuery(checksumQuery, "")
			require.NoError(t, err)
			require.Equal(t, expected, string(result.Rows))
			require.NoError(t, f.CheckHealth())
		}
		require.NoError(t, f.closeDatabase(context.Background(), f.getWorkspace(f.access.Workspace())))
	})
}
