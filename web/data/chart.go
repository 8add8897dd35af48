package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	numeral "golang.org/x/text/number"

	"croft/web/ui"
)

const (
	maxSeries = 4
	maxBars   = 30
	maxDots   = 60
)

// chart plots a table's numeric columns against its first column: as lines if that holds times, otherwise as bars.
type chart struct {
	labelColumn string
	labels      []string
	positions   []float64 // Unix seconds of each label; nil for bars
	series      []series
	ticks       []float64 // in descending order, including zero
	truncated   bool
}

// series is one numeric column. A missing value is NaN.
type series struct {
	name   string
	values []float64
}

func getSeriesClass(i int) string { return fmt.Sprint("series-", i) }

// buildChart returns a chart without series if t cannot be plotted.
func buildChart(t resultTable) (c chart) {
	if len(t.cells) < 2 {
		return c
	}
	rows := t.cells
	if slices.ContainsFunc(rows, func(row []gjson.Result) bool { return math.IsNaN(parseUnixSeconds(row[0])) }) {
		rows = rows[:min(len(rows), maxBars)]
	} else {
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b []gjson.Result) int { return cmp.Compare(parseUnixSeconds(a[0]), parseUnixSeconds(b[0])) })
		for _, row := range rows {
			c.positions = append(c.positions, parseUnixSeconds(row[0]))
		}
	}
	c.labelColumn, c.truncated = t.Columns[0], t.Truncated || len(rows) < len(t.cells)
	for _, row := range rows {
		c.labels = append(c.labels, ui.Truncate(formatCell(row[0]), 80))
	}
	var low, high float64
	for column := 1; column < len(t.Columns) && len(c.series) < maxSeries; column++ {
		if !t.isNumber(column) {
			continue
		}
		s := series{name: t.Columns[column]}
		for _, row := range rows {
			value, err := strconv.ParseFloat(formatCell(row[column]), 64)
			if err != nil || math.IsNaN(value) || math.Abs(value) > 1e300 { // larger values would overflow the scale
				value = math.NaN()
			} else {
				low, high = min(low, value), max(high, value)
			}
			s.values = append(s.values, value)
		}
		c.series = append(c.series, s)
	}
	c.ticks = computeTicks(low, high)
	return c
}

func parseUnixSeconds(cell gjson.Result) float64 {
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, cell.Str); err == nil {
			return float64(at.UnixMicro()) / 1e6
		}
	}
	return math.NaN()
}

// computeTicks returns round numbers in descending order that cover the range from low to high.
func computeTicks(low, high float64) (ticks []float64) {
	if high-low < 1e-300 {
		return []float64{1, 0}
	}
	minStep := (high - low) / 5
	step := math.Pow(10, math.Floor(math.Log10(minStep)))
	for _, factor := range []float64{2, 2.5, 2} {
		if step < minStep {
			step *= factor
		}
	}
	for n := int(math.Ceil(high / step)); n >= int(math.Floor(low/step)); n-- {
		ticks = append(ticks, float64(n)*step)
	}
	return ticks
}

// scaleToPercent returns value's position on the axis, from 0 at the bottom to 100 at the top.
func (c chart) scaleToPercent(value float64) float64 {
	bottom := c.ticks[len(c.ticks)-1]
	return 100 * (value - bottom) / (c.ticks[0] - bottom)
}

func (c chart) computeBar(value float64) (left, width string) {
	if math.IsNaN(value) {
		value = 0
	}
	zero, end := c.scaleToPercent(0), c.scaleToPercent(value)
	return fmt.Sprintf("%.2f%%", min(zero, end)), fmt.Sprintf("%.2f%%", math.Abs(end-zero))
}

// buildLinePaths returns two SVG paths. The line breaks where a value is missing.
func (c chart) buildLinePaths(s series) (line, dots string) {
	var path, dotPath strings.Builder
	first, last := c.positions[0], c.positions[len(c.positions)-1]
	command := "M"
	for i, value := range s.values {
		if math.IsNaN(value) {
			command = "M"
			continue
		}
		point := fmt.Sprintf("%.2f %.2f", 100*(c.positions[i]-first)/cmp.Or(last-first, 1), 100-c.scaleToPercent(value))
		path.WriteString(command + point)
		if len(s.values) <= maxDots || command == "M" {
			dotPath.WriteString("M" + point + "h0")
		}
		command = "L"
	}
	return path.String(), dotPath.String()
}

// formatChartValue rounds value for a chart label. The table shows full precision.
func formatChartValue(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return "–"
	case size < 1 || size >= 1e15:
		return fmt.Sprintf("%.3g", value)
	}
	return ui.EnglishPrinter.Sprint(numeral.Decimal(value, numeral.MaxFractionDigits(2)))
}
