package duck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTPCGeneratorsAreLeftOut(t *testing.T) {
	db, err := Open("", map[string]string{"autoload_known_extensions": "false"})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.WithConn(t.Context(), func(conn *Conn) error {
		loaded, err := conn.QueryStrings("SELECT extension_name FROM duckdb_extensions() WHERE loaded")
		assert.ElementsMatch(t, []string{"autocomplete", "core_functions", "icu", "json", "parquet"}, loaded)
		return err
	}))
}
