package document_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/assets/document"
	"croft/internal/apierror"
	"croft/kv"
	"croft/kv/kvtest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

type fixture struct {
	db     *kv.DB
	access account.Access
}

func newFixture(t *testing.T) fixture {
	db := kvtest.Open(t)
	return fixture{db, accounttest.Workspace(t, db, "acme/main")}
}

type putFunc func(*kv.Tx, account.Access, document.Prepared, string) (string, error)

func (d fixture) put(put putFunc, name, value, expectedHash string) (string, error) {
	prepared, err := document.Prepare(name, json.RawMessage(value))
	if err != nil {
		return "", err
	}
	return kv.Write(d.db, func(tx *kv.Tx) (string, error) { return put(tx, d.access, prepared, expectedHash) })
}

// getValue returns the document's value, or the code of the error.
func (d fixture) getValue(name string) string {
	stored, err := kv.Read(d.db, func(tx *kv.Tx) (document.Document, error) { return document.Get(tx, d.access, name) })
	return string(stored.Value) + apierror.GetCode(err)
}

func (d fixture) increment(name string, by json.Number) (json.Number, error) {
	return kv.Write(d.db, func(tx *kv.Tx) (json.Number, error) { return document.Increment(tx, d.access, name, by) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func getErrorCode[T any](_ T, err error) string { return apierror.GetCode(err) }

func TestPutStoresTheValueAndChecksTheHash(t *testing.T) {
	d := newFixture(t)
	first := must(d.put(document.Put, "a", `{"z": 12345678901234567890, "a": "<"}`, ""))
	assert.Equal(t, `{"z":12345678901234567890,"a":"<"}`, d.getValue("a"))
	must(d.put(document.Put, "a", `null`, first))

	assert.Equal(t, apierror.Conflict, getErrorCode(d.put(document.Put, "a", `3`, first)))
	assert.Equal(t, apierror.Conflict, getErrorCode(d.put(document.Put, "b", `3`, first)))
	assert.Equal(t, apierror.InvalidArgument, getErrorCode(d.put(document.Put, "a", `{`, "")))
	assert.Equal(t, apierror.InvalidArgument, getErrorCode(d.put(document.Put, "a\n", `1`, "")))
	assert.Equal(t, apierror.LimitExceeded, getErrorCode(d.put(document.Put, "a", `"`+strings.Repeat("x", 5<<20)+`"`, "")))
	assert.Equal(t, apierror.LimitExceeded, getErrorCode(d.put(document.Put, "a", strings.Repeat("[", 201)+strings.Repeat("]", 201), "")))
	assert.Equal(t, `null`, d.getValue("a"))
}

func TestAReadFallsBackToTheOrg(t *testing.T) {
	d := newFixture(t)
	otherWorkspace := fixture{d.db, accounttest.Workspace(t, d.db, "acme/other")}
	otherOrg := fixture{d.db, accounttest.Workspace(t, d.db, "rival/main")}
	shared := must(d.put(document.PutForOrg, "rate", `1`, ""))
	must(d.put(document.Put, "rate", `2`, shared))
	assert.Equal(t, []string{"2", "1", apierror.NotFound}, []string{d.getValue("rate"), otherWorkspace.getValue("rate"), otherOrg.getValue("rate")})

	for _, expected := range []bool{true, false} {
		assert.Equal(t, expected, must(kv.Write(d.db, func(tx *kv.Tx) (bool, error) { return document.Delete(tx, d.access, "rate") })))
		assert.Equal(t, "1", d.getValue("rate"))
	}

	writer := fixture{d.db, accounttest.Limited(t, d.db, "acme/main", account.DataWrite)}
	assert.Equal(t, apierror.Forbidden, getErrorCode(writer.put(document.PutForOrg, "rate", `3`, "")))
	reader := fixture{d.db, accounttest.Limited(t, d.db, "acme/main", account.DataRead)}
	_, err := reader.put(document.Put, "rate", `3`, "")
	require.Error(t, err)
	assert.Equal(t, "1", reader.getValue("rate"))

	must(kv.Write(d.db, func(tx *kv.Tx) (bool, error) { return document.DeleteForOrg(tx, d.access, "rate") }))
	assert.Equal(t, apierror.NotFound, otherWorkspace.getValue("rate"))
}

func TestDocumentsAreListedByPrefixAndPage(t *testing.T) {
	d := newFixture(t)
	for _, name := range []string{"b/2", "a", "b/1", "b/10", "c"} {
		must(d.put(document.Put, name, `1`, ""))
	}
	list := func(prefix, after string, limit int) (names []string) {
		for _, info := range must(kv.Read(d.db, func(tx *kv.Tx) ([]document.Info, error) {
			return document.List(tx, d.access, prefix, after, limit)
		})) {
			names = append(names, info.Name)
		}
		return names
	}
	assert.Equal(t, []string{"a", "b/1", "b/10", "b/2", "c"}, list("", "", 0))
	assert.Equal(t, []string{"b/1"}, list("b/", "", 1))
	assert.Equal(t, []string{"b/10", "b/2"}, list("b/", "b/1", 5))
}

func TestIncrementIsAtomicAndExact(t *testing.T) {
	d := newFixture(t)
	var group sync.WaitGroup
	for range 30 {
		group.Go(func() { must(d.increment("n", "0.1")) })
	}
	group.Wait()
	assert.Equal(t, json.Number("4"), must(d.increment("n", "")))
	assert.Equal(t, apierror.InvalidArgument, getErrorCode(d.increment("n", "1e999999")))
	must(d.put(document.Put, "text", `"1"`, ""))
	assert.Equal(t, apierror.InvalidArgument, getErrorCode(d.increment("text", "1")))
}
