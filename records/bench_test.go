package records

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/records/internal/duck"
)

func buildSalesRows(count int) string {
	return "[" + joinItems(count, func(i int) string {
		return fmt.Sprintf(`{"id":%d,"item":"item-%d","qty":%d,"total":%d.25,"date":"2026-03-%02d"}`, i, i%1000, i%7, i%500, i%28+1)
	}) + "]"
}

// BenchmarkAppend counts from JSON text until a query has seen every row.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1, 1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f, list := newFixture(b), buildSalesRows(size)
			f.queryRows("SELECT 1")
			b.ResetTimer()
			for range b.N {
				f.append("sales", list)
			}
			require.Equal(b, fmt.Sprintf(`[{"n":%d}]`, b.N*size), f.queryRows("SELECT count(*) AS n FROM sales"))
			b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func BenchmarkSmallQuery(b *testing.B) {
	f := newFixture(b)
	f.append("orders", orders)
	f.queryRows("FROM orders")
	for b.Loop() {
		_, err := f.tryQuery("SELECT item, sum(total) AS total FROM orders WHERE date >= ? GROUP BY item", `["2026-03-01"]`)
		require.NoError(b, err)
	}
}

func BenchmarkImportCSV(b *testing.B) {
	const count = 100_000
	f := newFixture(b)
	f.append("sales", buildSalesRows(count))
	content := f.export(BuildSelectAll("sales"), "csv")
	for b.Loop() {
		_, err := f.Import(b.Context(), f.access, "copy", "csv", strings.NewReader(content), ImportOptions{})
		require.NoError(b, err)
		f.queryRows("SELECT count(*) FROM copy")
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkGroupBy10Million(b *testing.B) {
	const query = "SELECT item, sum(total)::VARCHAR, count(*)::VARCHAR FROM sales GROUP BY item"
	b.Run("croft", func(b *testing.B) {
		f, list := newFixture(b), buildSalesRows(100_000)
		for range 100 {
			f.append("sales", list)
			f.clock.Advance(applyDelay)
		}
		f.queryRows(query)
		for b.Loop() {
			f.queryRows(query)
		}
	})
	b.Run("duckdb", func(b *testing.B) {
		db, err := duck.Open(filepath.Join(b.TempDir(), "alone.duckdb"), nil)
		require.NoError(b, err)
		defer db.Close()
		require.NoError(b, db.WithConn(b.Context(), func(conn *duck.Conn) error {
			err := conn.Exec(`CREATE TABLE sales AS SELECT i AS id, 'item-' || i % 1000 AS item, i % 7 AS qty,
				(i % 500 + 0.25)::DOUBLE AS total, DATE '2026-03-01' + (i % 28)::INT AS date FROM range(10000000) t(i)`, "CHECKPOINT", query)
			for b.Loop() {
				require.NoError(b, conn.Exec(query))
			}
			return err
		}))
	})
}

// BenchmarkWidestAppend is the costliest append within the limits, which the worker must be able to apply.
func BenchmarkWidestAppend(b *testing.B) {
	if testing.Short() {
		b.Skip("takes over a minute")
	}
	f := newFixture(b)
	list := "[" + joinItems(100_000, func(i int) string { return fmt.Sprintf(`{"c%d":%d.50}`, i%1000, i) }) + "]"
	for b.Loop() {
		f.append("wide", list)
		f.queryRows("SELECT count(*) FROM wide")
	}
}
