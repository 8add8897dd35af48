// Package accounttest creates workspaces for other packages' tests, through the real account service.
package accounttest

import (
	"testing"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"croft/kv"
	"croft/oauth/account"
)

// Email is the address of the owner of every workspace created here.
const Email = "owner@example.com"

func newService(db *kv.DB) *account.Service {
	return account.New(db, clockwork.NewRealClock(), account.Options{})
}

// Workspace returns the owner's and operator's access, with every scope, to the workspace at path ("org/workspace"). It
// creates the workspace if needed.
func Workspace(t testing.TB, db *kv.DB, path string) account.Access {
	t.Helper()
	access, err := newService(db).AdminAccess(Email, path)
	require.NoError(t, err)
	return access
}

// Key returns the secret of a new API key for that workspace, with only these scopes.
func Key(t testing.TB, db *kv.DB, path string, scopes ...account.Scope) string {
	t.Helper()
	secret, err := newService(db).CreateKey(Workspace(t, db, path), "Limited", scopes)
	require.NoError(t, err)
	return secret
}

// Limited returns the access of a new API key with only these scopes.
func Limited(t testing.TB, db *kv.DB, path string, scopes ...account.Scope) account.Access {
	t.Helper()
	identity, err := newService(db).AuthenticateKey(Key(t, db, path, scopes...))
	require.NoError(t, err)
	access, err := newService(db).Open(identity, path)
	require.NoError(t, err)
	return access
}
