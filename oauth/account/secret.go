package account

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"croft/kv"
)

// NewSecret returns 256 random bits as text. The prefix identifies its type to people and secret scanners.
func NewSecret(prefix string) string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // it never fails
	return prefix + hex.EncodeToString(random[:])
}

// HashSecret returns the key under which a secret is stored. Secrets are random, so they need no salt or slow hash.
func HashSecret(secret string) kv.Key {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
