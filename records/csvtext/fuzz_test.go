package csvtext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"item,zip,total\ntea,00501,1234.5\n", "\ufeffSales\r\n\r\nitem;total\r\n\"a\"\"\r\nb\";1.234,50\r\n", "sep=|\na|a|\n1|2|3\n",
		"day\tok\n31/01/2027\tTRUE\n", "a,b\n\"open", "\xff\xfea\x00\n\x001\x00", "price,share\n$1,(12%)\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := Lines(file); err != nil {
			require.NotEmpty(t, apierror.GetCode(err), "%v", err)
		}
		table, err := Read(file, Options{})
		if err != nil {
			require.NotEmpty(t, apierror.GetCode(err), "%v", err)
			return
		}
		_, err = json.Marshal(table) // no number is infinite
		require.NoError(t, err)
		asText, err := Read(file, Options{AllText: true})
		require.NoError(t, err)
		require.Len(t, asText.Rows, len(table.Rows))
	})
}

func FuzzWriteThenRead(f *testing.F) {
	for _, seed := range []string{"=1+1", "'=x", "a,\"b\"\nc", " padded ", "-5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		if !utf8.ValidString(cell) || strings.ContainsAny(cell, "\r\x00") { // every line end is read as LF
			return
		}
		lines := [][]string{{"id", "text", "end"}, {"1", cell, "x"}, {"2", "plain", "x"}}
		encoded, err := json.Marshal(lines)
		require.NoError(t, err)
		written, err := Write(encoded, ",")
		require.NoError(t, err)
		read, err := Lines([]byte(written))
		require.NoError(t, err)
		require.Equal(t, lines, read)
	})
}
