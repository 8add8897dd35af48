package app_test

import (
	"testing"

	"croft/internal/codec/codectest"
	"croft/kv"
)

func TestTheEncodingOfEveryTableIsUnchanged(t *testing.T) {
	codectest.CheckEncoding(t, "testdata/encoding.txt", kv.GetRowTypes())
}
