package data

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/seeded"
	"croft/records"
)

func buildTestChart(rows string) chart {
	return buildChart(buildTable(records.Result{Columns: []string{"day", "n"}, Types: []string{"DATE", "DOUBLE"}, Rows: []byte(rows)}))
}

func TestALineBreaksWhereAValueIsMissing(t *testing.T) {
	c := buildTestChart(`[{"day":"2026-01-01","n":0},{"day":"2026-01-02","n":null},{"day":"2026-01-03","n":"Infinity"},{"day":"2026-01-05","n":10}]`)
	line, _ := c.buildLinePaths(c.series[0])
	assert.Equal(t, "M0.00 100.00M100.00 0.00", line)
}

func TestChartScaleContainsEveryValue(t *testing.T) {
	seeded.Check(t, 1000, func(t *rapid.T) {
		c := buildTestChart(fmt.Sprintf(`[{"day":"a","n":%g},{"day":"b","n":%g}]`, rapid.Float64().Draw(t, "a"), rapid.Float64().Draw(t, "b")))
		require.LessOrEqual(t, len(c.ticks), 8)
		for _, value := range c.series[0].values {
			if !math.IsNaN(value) {
				require.InDelta(t, 50, c.scaleToPercent(value), 50.01)
			}
		}
	})
}
