package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"croft/runtime/store"
)

const (
	maxComparedFields = 500
	maxShownFields    = 10
	maxShownValue     = 200
)

// argumentFields maps the path of each scalar in an argument list, such as "2.json.amount", to its JSON.
type argumentFields map[string]string

func flattenArguments(args []byte) argumentFields {
	fields := argumentFields{}
	var visit func(path string, value gjson.Result)
	visit = func(path string, value gjson.Result) {
		if value.Type != gjson.JSON {
			fields[strings.TrimPrefix(path, ".")] = value.Raw
			return
		}
		value.ForEach(func(key, child gjson.Result) bool {
			name := key.Str
			if value.IsArray() {
				name = fmt.Sprint(key.Int() + 1)
			}
			visit(path+"."+name, child)
			return len(fields) < maxComparedFields
		})
	}
	visit("", gjson.ParseBytes(args))
	return fields
}

func (f argumentFields) countEqual(other argumentFields) (count int) {
	for path, value := range f {
		if other[path] == value {
			count++
		}
	}
	return count
}

// describeDifferences lists the first few fields that have another value in later.
func (f argumentFields) describeDifferences(later argumentFields) string {
	all := maps.Clone(f)
	maps.Copy(all, later)
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if f[path] != later[path] && len(lines) < maxShownFields {
			lines = append(lines, fmt.Sprintf("argument %.100s: %s, now %s", path, formatField(f[path]), formatField(later[path])))
		}
	}
	return strings.Join(lines, "\n")
}

func formatField(value string) string {
	return cmp.Or(store.Abbreviate(value, maxShownValue), "absent")
}
