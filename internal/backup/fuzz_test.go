package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAnArchiveIsCompleteOrRejected(f *testing.F) {
	f.Add("files/a", []byte("content"), uint16(0), byte(0), uint16(0))
	f.Add("../a", []byte("content"), uint16(0), byte(0), uint16(0))
	f.Add("croft.db", []byte("content"), uint16(90), byte(1), uint16(0))
	f.Add("croft.db", []byte{}, uint16(0), byte(0), uint16(2))
	f.Fuzz(func(t *testing.T, name string, content []byte, at uint16, flip byte, cut uint16) {
		var archive bytes.Buffer
		writer, err := NewWriter(&archive, "", Manifest{Version: "1"})
		require.NoError(t, err)
		if name == endName || writer.AddBytes(name, content) != nil {
			return
		}
		require.NoError(t, writer.Finish())
		damaged := archive.Bytes()
		damaged[int(at)%len(damaged)] ^= flip
		parent := t.TempDir()
		dir := filepath.Join(parent, "data")
		require.NoError(t, os.Mkdir(dir, 0o700))

		manifest, err := Unpack(bytes.NewReader(damaged[:len(damaged)-int(cut)%len(damaged)]), dir)
		parentEntries, _ := os.ReadDir(parent)
		require.Len(t, parentEntries, 1)
		if err == nil {
			restored, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			require.Equal(t, string(content), string(restored))
			require.Equal(t, "1", manifest.Version)
		}
	})
}
