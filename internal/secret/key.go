// Package secret owns the server's key, and encryption and signing with it. The key itself is exported only for a backup.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"croft/internal/disk"
)

const (
	// FileName is the key's file in the data directory. Its text is a valid value for EnvName.
	FileName = "secret.key"
	// EnvName is the environment variable that overrides the file.
	EnvName = "CROFT_SECRET_KEY"

	minKeyLength = 32
)

// ErrWrongKey means that a value was sealed under another key, for another owner, or has been altered.
var ErrWrongKey = errors.New("the value was not sealed under this server's key")

// Key is the server's key. It is safe for concurrent use.
type Key struct {
	text string
	root []byte
	aead cipher.AEAD
}

// Load returns the key in CROFT_SECRET_KEY, else the one in dataDir, which it makes on first use.
func Load(dataDir string) (*Key, error) {
	if text := os.Getenv(EnvName); text != "" {
		return parseKey(EnvName, text)
	}
	path := filepath.Join(dataDir, FileName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKeyFile(path); err == nil {
			text, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("load the server's key: %w", err)
	}
	return parseKey(path, string(text))
}

// createKeyFile creates the file atomically. If two processes race, the first one's key is kept.
func createKeyFile(path string) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), FileName+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	random := make([]byte, 32)
	_, _ = rand.Read(random)
	_, err = temporary.WriteString(hex.EncodeToString(random) + "\n")
	if err = errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	if err := os.Link(temporary.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.SyncDirs(filepath.Dir(path))
}

func parseKey(source, text string) (*Key, error) {
	text = strings.TrimSpace(text)
	if len(text) < minKeyLength {
		return nil, fmt.Errorf("%s must hold at least %d random characters, such as the output of `openssl rand -hex 32`", source, minKeyLength)
	}
	key := &Key{text: text, root: computeHMAC([]byte("croft"), []byte(text))}
	block, err := aes.NewCipher(computeHMAC(key.root, []byte("seal")))
	if err != nil {
		return nil, err
	}
	key.aead, err = cipher.NewGCMWithRandomNonce(block)
	return key, err
}

// Export returns what the key's file would hold, wherever the key came from.
func (k *Key) Export() []byte { return []byte(k.text + "\n") }

// Seal encrypts plain with AES-256-GCM. It opens only with the same associated
// data, so name the value's owner there.
func (k *Key) Seal(plain, associated []byte) []byte { return k.aead.Seal(nil, nil, plain, associated) }

// Open reverses Seal, or returns ErrWrongKey.
func (k *Key) Open(sealed, associated []byte) ([]byte, error) {
	plain, err := k.aead.Open(nil, nil, sealed, associated)
	if err != nil {
		return nil, ErrWrongKey
	}
	return plain, nil
}

// Sign returns the HMAC-SHA256 of message under a key that serves only purpose. Compare with hmac.Equal.
func (k *Key) Sign(purpose string, message []byte) []byte {
	return computeHMAC(computeHMAC(k.root, []byte("sign:"+purpose)), message)
}

func computeHMAC(key, message []byte) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write(message)
	return hash.Sum(nil)
}
