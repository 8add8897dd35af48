package sandbox

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/dop251/goja"
	"github.com/stretchr/testify/require"

	"croft/internal/limits"
)

func FuzzValuesAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.5e3,true,null,{}],"__proto__":{"b":[]}}`, `"\ud83d\ude00\ud83d\n\/"`, ` [ 9007199254740993 , "" ] `, `{"1":1,"1":2,"":0}`} {
		f.Add([]byte(seed))
	}
	m := &machine{vm: goja.New()}
	f.Fuzz(func(t *testing.T, text []byte) {
		var expected, actual any
		if !utf8.Valid(text) || json.Unmarshal(text, &expected) != nil || limits.CheckValue("", text) != nil {
			return
		}
		value, err := m.encode("the value", m.parseJSON(text), false)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(value.JSON, &actual))
		require.Equal(t, expected, actual)
	})
}
