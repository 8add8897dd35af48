// Package codec owns the binary encoding (CBOR) of stored rows and worker messages. A field is matched by its cbor tag,
// else its json tag, else its Go name. Every stored field must have a tag, which codectest checks.
package codec

import (
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoder = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode())
	// Croft reads only what it wrote, so whatever encodes must decode.
	decoder = must(cbor.DecOptions{
		UTF8:             cbor.UTF8DecodeInvalid,
		DefaultMapType:   reflect.TypeFor[map[string]any](),
		MaxNestedLevels:  1024,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
	}.DecMode())
)

// Marshal encodes value.
func Marshal(value any) ([]byte, error) { return encoder.Marshal(value) }

// Unmarshal decodes data into value, which keeps no reference to data.
func Unmarshal(data []byte, value any) error { return decoder.Unmarshal(data, value) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
