// Package seeded runs property tests that give the same cases every time.
package seeded

import (
	"flag"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Check tries a property on that many cases. The flags -rapid.seed and
// -rapid.checks override it, for a wider search. It must not run in a parallel test.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(cases), "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
			defer f.Value.Set(f.DefValue) //nolint:errcheck // a flag accepts its own default
		}
	}
	rapid.Check(t, property) //nolint:forbidigo // seeded above
}
