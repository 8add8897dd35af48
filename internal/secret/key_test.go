package secret_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/secret"
)

func load(t *testing.T, dir string) *secret.Key {
	key, err := secret.Load(dir)
	assert.NoError(t, err)
	return key
}

func TestRacingFirstUsesAgreeOnOneKey(t *testing.T) {
	dir, keys := t.TempDir(), make([]*secret.Key, 8)
	var loading sync.WaitGroup
	for i := range keys {
		loading.Go(func() { keys[i] = load(t, dir) })
	}
	loading.Wait()
	for _, key := range keys {
		require.Equal(t, load(t, dir).Sign("p", nil), key.Sign("p", nil))
	}
	files, _ := os.ReadDir(dir)
	require.Len(t, files, 1)
	if info, _ := files[0].Info(); runtime.GOOS != "windows" {
		require.EqualValues(t, 0o600, info.Mode())
	}
}

func TestSealAndSign(t *testing.T) {
	key, other := load(t, t.TempDir()), load(t, t.TempDir())
	sealed := key.Seal([]byte("plain"), []byte("owner"))
	require.NotEqual(t, sealed, key.Seal([]byte("plain"), []byte("owner")))
	plain, err := key.Open(sealed, []byte("owner"))
	require.NoError(t, err)
	require.Equal(t, "plain", string(plain))

	_, err = key.Open(sealed, []byte("another"))
	require.ErrorIs(t, err, secret.ErrWrongKey)
	_, err = other.Open(sealed, []byte("owner"))
	require.ErrorIs(t, err, secret.ErrWrongKey)
	_, err = key.Open(sealed[:3], []byte("owner"))
	require.ErrorIs(t, err, secret.ErrWrongKey)
	require.NotEqual(t, key.Sign("ab", []byte("c")), key.Sign("a", []byte("bc")))
}

func TestTheVariableOverridesTheFile(t *testing.T) {
	dir, empty := t.TempDir(), t.TempDir()
	key := load(t, dir)
	text, _ := os.ReadFile(filepath.Join(dir, secret.FileName))
	t.Setenv(secret.EnvName, strings.TrimSpace(string(text))+"\r\n")
	require.Equal(t, key.Sign("p", nil), load(t, empty).Sign("p", nil))
	require.NoFileExists(t, filepath.Join(empty, secret.FileName))

	t.Setenv(secret.EnvName, "short")
	_, err := secret.Load(dir)
	require.ErrorContains(t, err, secret.EnvName)
}
