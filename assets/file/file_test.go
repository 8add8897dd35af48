package file_test

import (
	"context"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/kv/kvtest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

type fixture struct {
	*file.Store
	db     *kv.DB
	dir    string
	clock  *clockwork.FakeClock
	access account.Access
}

func newFixture(t testing.TB) fixture {
	db, dir, clock := kvtest.Open(t), t.TempDir(), clockwork.NewFakeClock()
	return fixture{file.NewStore(db, dir, clock), db, dir, clock, accounttest.Workspace(t, db, "acme/main")}
}

func (f fixture) put(name, content string) file.Handle {
	return must(f.Put(f.access, name, "", strings.NewReader(content)))
}

// readContent returns what a handle opens, or the code of the error.
func (f fixture) readContent(handle file.Handle) string {
	reader, err := f.Open(f.access, handle)
	if err != nil {
		return apierror.GetCode(err)
	}
	defer reader.Close()
	return string(must(io.ReadAll(reader)))
}

func (f fixture) listFiles() []file.Handle {
	return must(kv.Read(f.db, func(tx *kv.Tx) ([]file.Handle, error) { return f.List(tx, f.access, "", "", 0) }))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func getErrorCode[T any](_ T, err error) string { return apierror.GetCode(err) }

func TestAHandleStaysValidAfterItsNameIsReplaced(t *testing.T) {
	f := newFixture(t)
	first := f.put("logo.png", "abc")
	assert.Equal(t, file.Handle{
		Name: "logo.png", Hash: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", Size: 3, ContentType: "image/png",
	}, first)
	second := f.put("logo.png", "")
	assert.Equal(t, second, must(kv.Read(f.db, func(tx *kv.Tx) (file.Handle, error) { return f.Get(tx, f.access, "logo.png") })))
	assert.Equal(t, "abc", f.readContent(first))

	require.NoError(t, f.DropWorkspace(f.access.Workspace()))
	assert.Equal(t, apierror.NotFound, f.readContent(first))
}

func TestAForgedHandleOpensNothing(t *testing.T) {
	f := newFixture(t)
	secret := f.put("secret", "abc")
	assert.Equal(t, apierror.NotFound, f.readContent(file.Handle{Hash: secret.Hash, Size: 1}))

	traversal := file.Handle{Name: "mine", Hash: "../" + f.access.Workspace().String() + "/" + secret.Hash, Size: 3}
	f.access = accounttest.Workspace(t, f.db, "acme/other")
	f.put("own", "x")
	for _, handle := range []file.Handle{secret, traversal} {
		assert.Equal(t, apierror.NotFound, f.readContent(handle))
		assert.Equal(t, apierror.NotFound, apierror.GetCode(f.db.Update(func(tx *kv.Tx) error { return f.Link(tx, f.access, handle) })))
	}
}

func newRandomReader(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func TestARejectedPutStoresNothing(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, apierror.LimitExceeded, getErrorCode(f.Put(f.access, "big", "", newRandomReader(limits.File+1))))
	assert.Equal(t, apierror.InvalidArgument, getErrorCode(f.Put(f.access, "../x", "", newRandomReader(1))))
	assert.Equal(t, apierror.InvalidArgument, getErrorCode(f.Put(f.access, "x", "text/html\r\nSet-Cookie: a", newRandomReader(1))))
	_, err := f.Put(accounttest.Limited(t, f.db, "acme/main", account.DataRead), "x", "", newRandomReader(1))
	require.Error(t, err)
	assert.Empty(t, f.listFiles())
	assert.Empty(t, must(filepath.Glob(filepath.Join(f.dir, "*", "*"))))
}

func findNoReferences(*kv.Tx, account.Access) (func(context.Context, *file.Marker) error, error) {
	return func(context.Context, *file.Marker) error { return nil }, nil
}

func TestSweepRemovesOnlyContentUnlinkedBeforeTheCutoff(t *testing.T) {
	f := newFixture(t)
	remove := func(name string) {
		assert.True(t, must(kv.Write(f.db, func(tx *kv.Tx) (bool, error) { return f.Delete(tx, f.access, name) })))
	}
	stage := func(content string) file.Handle {
		return must(f.Stage(f.access, "x", "", strings.NewReader(content)))
	}
	shared, _ := f.put("a", "shared"), f.put("b", "shared")
	remove("a")
	replaced, recent := f.put("c", "replaced"), f.put("c", "recent")
	abandoned, renewed := stage("abandoned"), stage("renewed")

	f.clock.Advance(time.Hour)
	remove("c")
	stage("renewed")
	require.NoError(t, f.Sweep(t.Context(), f.access.Workspace(), f.clock.Now().Add(-time.Minute), findNoReferences))
	for handle, expected := range map[file.Handle]string{
		shared: "shared", recent: "recent", renewed: "renewed", replaced: apierror.NotFound, abandoned: apierror.NotFound,
	} {
		assert.Equal(t, expected, f.readContent(handle))
	}
}

func TestSweepFindsAHashThatIsSplitBetweenWrites(t *testing.T) {
	f := newFixture(t)
	held := f.put("a", "held")
	f.put("a", "current")
	require.NoError(t, f.Sweep(t.Context(), f.access.Workspace(), f.clock.Now().Add(time.Second),
		func(*kv.Tx, account.Access) (func(context.Context, *file.Marker) error, error) {
			return func(_ context.Context, marker *file.Marker) error {
				_, err := io.Copy(marker, iotest.OneByteReader(strings.NewReader("hash\n"+held.Hash+"\n")))
				return err
			}, nil
		}))
	assert.Equal(t, "held", f.readContent(held))
}

func BenchmarkPut100MB(b *testing.B) {
	f := newFixture(b)
	b.ReportAllocs()
	b.SetBytes(limits.File)
	for b.Loop() {
		must(f.Put(f.access, "big", "", newRandomReader(limits.File)))
	}
}
