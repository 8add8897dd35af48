// Package std implements "croft/std": HTML, XML, feeds, Markdown and digests. Its functions are pure, and do not depend on
// goja.
package std

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"

	"croft/internal/apierror"
)

var (
	algorithms = map[string]func() hash.Hash{"sha256": sha256.New, "sha1": sha1.New, "sha512": sha512.New}
	encodings  = map[string]func([]byte) string{
		"hex": hex.EncodeToString, "base64": base64.StdEncoding.EncodeToString, "base64url": base64.RawURLEncoding.EncodeToString,
	}
)

// SHA256 returns a digest in the named encoding.
func SHA256(data []byte, encoding string) (string, error) {
	return computeDigest(sha256.New(), data, encoding)
}

// HMAC returns a signature in the named encoding.
func HMAC(key, data []byte, algorithm, encoding string) (string, error) {
	if algorithms[algorithm] == nil {
		return "", apierror.Invalid(`the algorithm must be "sha256", "sha1" or "sha512", not %.40q`, algorithm)
	}
	return computeDigest(hmac.New(algorithms[algorithm], key), data, encoding)
}

func computeDigest(sum hash.Hash, data []byte, encoding string) (string, error) {
	if encodings[encoding] == nil {
		return "", apierror.Invalid(`the encoding must be "hex", "base64" or "base64url", not %.40q`, encoding)
	}
	sum.Write(data)
	return encodings[encoding](sum.Sum(nil)), nil
}
