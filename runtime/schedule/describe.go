package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// wildcard is the bit that the parser sets in a field written as *.
	wildcard = 1 << 63
	// maxListItems is the longest list that a description includes.
	maxListItems = 6
)

// Describe returns text such as "Weekdays at 08:00 UTC", or "" if the schedule has no short description.
func (s Schedule) Describe() string {
	days := s.describeDays()
	times, timeOfDay := describeTimes(listMatchingValues(s.wall.Hour, 0, 23), listMatchingValues(s.wall.Minute, 0, 59))
	if days == "" || times == "" {
		return ""
	}
	if timeOfDay {
		times += " " + s.zone.String()
	} else if days != everyDay {
		times += " (" + s.zone.String() + ")"
	}
	switch {
	case strings.HasPrefix(times, "at "):
		return days + " " + times
	case days == everyDay:
		return "E" + times[1:]
	}
	return days + ", " + times
}

// values are the values that one cron field matches, in ascending order.
type values []int

func listMatchingValues(field uint64, first, last int) (list values) {
	for n := first; n <= last; n++ {
		if field&(1<<n) != 0 {
			list = append(list, n)
		}
	}
	return list
}

// getStep returns the constant difference between consecutive values, or zero if there is none.
func (list values) getStep() (step int) {
	for i := 1; i < len(list); i++ {
		if step = list[1] - list[0]; list[i]-list[i-1] != step {
			return 0
		}
	}
	return step
}

// coversCycle reports whether the step also applies from the last value to the first of the next cycle.
func (list values) coversCycle(cycle int) bool { return list.getStep()*len(list) == cycle }

// formatList returns "" for more than maxListItems values.
func (list values) formatList(format func(int) string) string {
	if len(list) > maxListItems {
		return ""
	}
	description := make([]string, len(list))
	for i, n := range list {
		description[i] = format(n)
	}
	if last := len(description) - 1; last > 0 {
		return strings.Join(description[:last], ", ") + " and " + description[last]
	}
	return description[0]
}

func describeInterval(step int, unit string) string {
	if step == 1 {
		return "every " + unit
	}
	return fmt.Sprintf("every %d %ss", step, unit)
}

func formatTimeOfDay(minuteOfDay int) string {
	return fmt.Sprintf("%02d:%02d", minuteOfDay/60, minuteOfDay%60)
}

// describeTimes also reports whether the description depends on the time zone.
func describeTimes(hours, minutes values) (description string, timeOfDay bool) {
	const day = 24 * 60
	var times values
	for _, hour := range hours {
		for _, minute := range minutes {
			times = append(times, hour*60+minute)
		}
	}
	step := times.getStep()
	interval := describeInterval(step, "minute")
	if step%60 == 0 {
		interval = describeInterval(step/60, "hour")
	}
	switch {
	case len(hours) == 24 && times.coversCycle(day) && times[0] == 0:
		return interval, false
	case len(hours) == 24 && len(minutes) <= maxListItems:
		return "every hour at " + minutes.formatList(func(n int) string { return fmt.Sprintf(":%02d", n) }), true
	case len(times) > 3 && times.coversCycle(day):
		return interval + " from " + formatTimeOfDay(times[0]), true
	case len(times) > 3 && step > 0:
		return interval + " from " + formatTimeOfDay(times[0]) + " to " + formatTimeOfDay(times[len(times)-1]), true
	case len(times) <= maxListItems:
		return "at " + times.formatList(formatTimeOfDay), true
	}
	return "", false
}

const everyDay = "Every day"

func (s Schedule) describeDays() string {
	dates, weekdays, months := listMatchingValues(s.wall.Dom, 1, 31), listMatchingValues(s.wall.Dow, 0, 6), listMatchingValues(s.wall.Month, 1, 12)
	eitherDay := (s.wall.Dom|s.wall.Dow)&wildcard == 0
	if eitherDay || len(s.wall.DomConstraints)+len(s.wall.DowConstraints) > 0 || len(dates) < 31 && len(weekdays) < 7 {
		return ""
	}
	inMonths := "each month"
	if len(months) < 12 {
		inMonths = months.formatList(func(n int) string { return time.Month(n).String() })
	}
	days, link := describeWeekdays(weekdays), " in "
	if len(dates) < 31 {
		days, link = describeDates(dates), " of "
	} else if len(months) == 12 {
		return days
	}
	if days == "" || inMonths == "" {
		return ""
	}
	return days + link + inMonths
}

func describeWeekdays(weekdays values) string {
	switch {
	case len(weekdays) == 7:
		return everyDay
	case slices.Equal(weekdays, values{1, 2, 3, 4, 5}):
		return "Weekdays"
	case slices.Equal(weekdays, values{0, 6}):
		return "Weekends"
	case len(weekdays) > 3 && weekdays.getStep() == 1:
		return fmt.Sprint(time.Weekday(weekdays[0]), " to ", time.Weekday(weekdays[len(weekdays)-1]))
	}
	return weekdays.formatList(func(n int) string { return time.Weekday(n).String() + "s" })
}

func describeDates(dates values) string {
	switch {
	case len(dates) == 1:
		return fmt.Sprint("Day ", dates[0])
	case len(dates) > 2 && dates.getStep() == 1:
		return fmt.Sprintf("Days %d to %d", dates[0], dates[len(dates)-1])
	case len(dates) <= maxListItems:
		return "Days " + dates.formatList(strconv.Itoa)
	}
	return ""
}
