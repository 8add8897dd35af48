package rows

import (
	"reflect"
	"testing"

	"croft/internal/codec/codectest"
)

// A Batch is stored as bytes inside the journal's rows and in import spools.
func TestTheEncodingOfABatchIsUnchanged(t *testing.T) {
	codectest.CheckEncoding(t, "testdata/encoding.txt", map[string]reflect.Type{"batch": reflect.TypeFor[Batch]()})
}
