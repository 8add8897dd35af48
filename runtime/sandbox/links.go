package sandbox

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
)

// Links lets the sandbox build a hook's URL synchronously, without the server's key.
type Links struct {
	_ struct{} `cbor:",toarray"`
	// Prefix identifies the server and the run.
	Prefix string
	// Key signs only this run's hooks.
	Key []byte
	// Earlier signs the steps before From, which a resumed run has copied.
	Earlier *Links
	From    int
}

// GetHookURL returns the URL of the hook at a step.
func (l Links) GetHookURL(step int) string {
	if step < l.From {
		return l.Earlier.GetHookURL(step)
	}
	number := strconv.Itoa(step)
	mac := hmac.New(sha256.New, l.Key)
	mac.Write([]byte(number))
	return l.Prefix + "-" + number + "-" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}
