// Package codectest checks that the encoding of stored types does not change by accident.
package codectest

import (
	"cmp"
	"encoding"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update-encoding", false, "rewrite the files that list the encoding of stored types")

// CheckEncoding compares the encoding of each named type with the listing in goldenPath, and requires a tag
// on every field. The listing has no Go names, so it changes only when stored bytes would.
func CheckEncoding(t *testing.T, goldenPath string, types map[string]reflect.Type) {
	t.Helper()
	d := &describer{untagged: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		d.describe(name, types[name], nil)
	}
	assert.Empty(t, slices.Sorted(maps.Keys(d.untagged)), "these stored fields need a cbor tag, since the codec would otherwise use their Go names")
	actual := strings.Join(d.lines, "\n") + "\n"
	if *update {
		require.NoError(t, os.WriteFile(goldenPath, []byte(actual), 0o600))
	}
	expected, err := os.ReadFile(goldenPath)
	require.NoError(t, err)
	assert.Equal(t, string(expected), actual, "for an added field or table, pass -update-encoding; any other change needs a migration too")
}

type describer struct {
	lines    []string
	untagged map[string]bool
}

var marshalers = []reflect.Type{reflect.TypeFor[cbor.Marshaler](), reflect.TypeFor[encoding.BinaryMarshaler]()}

// describe adds one line for each leaf under path. ancestors are the enclosing struct types.
func (d *describer) describe(path string, stored reflect.Type, ancestors []reflect.Type) {
	kind := stored.Kind()
	switch depth := slices.Index(ancestors, stored); {
	case depth >= 0:
		d.addLine(path, fmt.Sprint("recursive, ", len(ancestors)-depth, " up"))
	case kind == reflect.Pointer:
		d.describe(path, stored.Elem(), ancestors)
	case slices.ContainsFunc(marshalers, reflect.PointerTo(stored).Implements):
		d.addLine(path, stored.String())
	case (kind == reflect.Slice || kind == reflect.Array) && stored.Elem().Kind() == reflect.Uint8:
		d.addLine(path, "bytes")
	case kind == reflect.Slice || kind == reflect.Array:
		d.describe(path+"[]", stored.Elem(), ancestors)
	case kind == reflect.Map:
		d.describe(path+"{"+stored.Key().Kind().String()+"}", stored.Elem(), ancestors)
	case kind == reflect.Struct:
		d.describeFields(path, stored, append(slices.Clip(ancestors), stored))
	default:
		d.addLine(path, kind.String())
	}
}

func (d *describer) describeFields(path string, stored reflect.Type, ancestors []reflect.Type) {
	marker, _ := stored.FieldByName("_")
	isArray := strings.Contains(marker.Tag.Get("cbor"), "toarray")
	position, firstLine := 0, len(d.lines)
	for field := range stored.Fields() {
		tag := cmp.Or(field.Tag.Get("cbor"), field.Tag.Get("json"))
		key, options, _ := strings.Cut(tag, ",")
		switch isFlattened := field.Anonymous && key == "" && field.Type.Kind() == reflect.Struct; {
		case tag == "-" || !field.IsExported() && !isFlattened:
			continue
		case isFlattened:
			d.describeFields(path, field.Type, ancestors)
			continue
		case isArray:
			key, position = fmt.Sprint("@", position), position+1
		case key == "":
			d.untagged[stored.PkgPath()+"."+stored.Name()+"."+field.Name], key = true, field.Name
		case strings.Contains(options, "keyasint"):
			key = "#" + key
		}
		d.describe(path+"."+key, field.Type, ancestors)
	}
	slices.Sort(d.lines[firstLine:])
}

func (d *describer) addLine(path, encoded string) { d.lines = append(d.lines, path+" "+encoded) }
