package document

import (
	"cmp"
	"encoding/json"
	"math/big"
	"regexp"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// counterPattern limits the digits and the exponent, so that exact arithmetic stays fast.
var counterPattern = regexp.MustCompile(`^-?\d{1,400}(\.\d{1,400})?([eE][-+]?\d{1,3})?$`)

// Increment adds by (1, if empty) to the number that Get would
// give (0, if none), and stores the sum in the workspace. The sum is exact in
// decimal, so 0.1 and 0.2 make 0.3.
func Increment(tx *kv.Tx, access account.Access, name string, by json.Number) (json.Number, error) {
	if err := access.Require(account.DataWrite); err != nil {
		return "", err
	}
	sum, ok := parseCount([]byte(cmp.Or(by, "1")))
	if !ok {
		return "", apierror.Invalid("the amount to add must be a number, not %.40q", by)
	}
	if current, err := getDocument(tx, name, access.Workspace(), access.Org()); err == nil {
		count, ok := parseCount(current.Value)
		if !ok {
			return "", apierror.Invalid("document %q does not hold a number, so it cannot be incremented", name).
				WithHint("Keep the counter in a document of its own.")
		}
		sum.Add(sum, count)
	}
	digits, _ := sum.FloatPrec()
	text := sum.FloatString(digits)
	prepared, err := Prepare(name, json.RawMessage(text))
	if err == nil {
		_, err = putDocument(tx, prepared, "", access.Workspace())
	}
	return json.Number(text), err
}

func parseCount(text []byte) (*big.Rat, bool) {
	if !counterPattern.Match(text) {
		return nil, false
	}
	return new(big.Rat).SetString(string(text))
}
