package agent

import (
	"archive/zip"
	"bytes"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

// The test builds the zip itself, because checksums would reject almost every mutation of a whole archive.
func FuzzChatArchive(f *testing.F) {
	manifest := fmt.Sprintf(`{"format": %d, "title": "a", "messages": 1}`, archiveFormat)
	f.Add(manifest, `{"role": "user", "text": "a", "files": [{"hash": "b"}]}`, `{"radius": 4}`, "skills/a/SKILL.md")
	f.Add(manifest, `{"role": "assistant", "calls": [{"input": {}}]}`, `{}`, "files/../a")
	f.Fuzz(func(t *testing.T, manifest, messages, theme, name string) {
		var archive bytes.Buffer
		writer := zip.NewWriter(&archive)
		require.NoError(t, writer.AddFS(fstest.MapFS{manifestEntry: {Data: []byte(manifest)}, messagesEntry: {Data: []byte(messages)}, themeEntry: {Data: []byte(theme)}}))
		if entry, err := writer.Create(name); err == nil {
			_, _ = entry.Write([]byte("# A\nb")) // fails for a directory
		}
		require.NoError(t, writer.Close())
		parsed, err := parseArchive(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
		if err != nil {
			require.NotEmpty(t, apierror.GetCode(err), "%v", err)
			return
		}
		for _, m := range parsed.messages {
			require.Contains(t, roles, m.Role)
			m.forEachBlob(func(blob *Blob) { require.Equal(t, blob.Hash, hashContent(parsed.files[blob.Hash])) })
		}
	})
}
