package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScheduleDescriptions(t *testing.T) {
	for expression, description := range map[string]string{
		"* * * * *":         "Every minute",
		"0 */2 * * *":       "Every 2 hours from 00:00 UTC",
		"30 1-23/6 * * *":   "Every 6 hours from 01:30 UTC",
		"0 */5 * * *":       "Every 5 hours from 00:00 to 20:00 UTC",
		"5,35 * * * *":      "Every hour at :05 and :35 UTC",
		"*/45 * * * *":      "Every hour at :00 and :45 UTC",
		"0 8,20 * * *":      "Every day at 08:00 and 20:00 UTC",
		"0 22-2 * * *":      "Every day at 00:00, 01:00, 02:00, 22:00 and 23:00 UTC",
		"0 9-17 * * 1-5":    "Weekdays, every hour from 09:00 to 17:00 UTC",
		"*/15 9-17 * * 1-6": "Monday to Saturday, every 15 minutes from 09:00 to 17:45 UTC",
		"*/10 * * * 6,7":    "Weekends, every 10 minutes (UTC)",
		"0 7 * * mon,wed,5": "Mondays, Wednesdays and Fridays at 07:00 UTC",
		"0 9 1,15 * *":      "Days 1 and 15 of each month at 09:00 UTC",
		"0 9 1-7 * *":       "Days 1 to 7 of each month at 09:00 UTC",
		"0 9 1 */3 *":       "Day 1 of January, April, July and October at 09:00 UTC",
		"0 9 * dec 1":       "Mondays in December at 09:00 UTC",
		"@yearly":           "Day 1 of January at 00:00 UTC",

		"*/7 * * * *": "", "0 6 1 * 1": "", "0 6 1-31 * 1": "", "0 6 */2 * *": "", "0 6 L * *": "", "0 6 * * 5#3": "", "*/5 8,20 * * *": "",
	} {
		parsed, err := Parse(expression, time.UTC)
		require.NoError(t, err, expression)
		assert.Equal(t, description, parsed.Describe(), expression)
	}
}
