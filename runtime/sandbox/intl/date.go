package intl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"croft/internal/apierror"
)

type dateFormat struct {
	locale *locale
	zone   zone
	cycle  string
	fields []dateField
}

// dateField is a literal, or a field that is written as one of names or else in at least width digits.
type dateField struct {
	Part
	names []string
	width int
}

var (
	digitForms = []string{"", "numeric", "2-digit"}
	wordForms  = []string{"", "long", "short", "narrow"}
	styleForms = []string{"", "full", "long", "medium", "short"}
)

func newDateFormat(l *locale, o *options) Formatter {
	o.readEnum("calendar", "gregory")
	o.readEnum("numberingSystem", "latn")
	o.rejectUnsupported("era", "leave it out")
	o.rejectUnsupported("dayPeriod", "hour12 gives AM and PM")
	f := &dateFormat{locale: l, zone: readZone(o)}
	hour12, cycle := o.readBoolean("hour12"), o.readEnum("hourCycle", "", "h11", "h12", "h23", "h24")
	if hour12 == "true" && o.resolved["locale"] == o.language {
		cycle = "h12" // h11 is a regional preference, so a bare language uses h12
	} else if hour12 != "" {
		cycle = l.HourCycles[hour12]
	}
	f.cycle = cmp.Or(cycle, l.HourCycles[""])
	delete(o.resolved, "hourCycle")
	decimals := o.readInteger("fractionalSecondDigits", 1, 3)
	for _, part := range choosePattern(l, o, cycle).toParts("") {
		f.addField(part, o)
		if part.Type == "second" && decimals != unset {
			o.resolved["fractionalSecondDigits"] = decimals
			f.fields = append(f.fields, dateField{Part: Part{Type: "literal", Value: l.Symbols.Decimal}}, dateField{Part: Part{Type: "fractionalSecond"}, width: decimals})
		}
	}
	return f
}

func choosePattern(l *locale, o *options, cycle string) pattern {
	key := func(values ...string) string { return strings.Join(values, ",") }
	// The selected pattern determines each component's resolved value.
	component := func(name string, forms []string) string {
		defer delete(o.resolved, name)
		return o.readEnum(name, forms...)
	}
	date := key(component("weekday", wordForms), component("year", digitForms), component("month", slices.Concat(digitForms, wordForms[1:])), component("day", digitForms))
	hour, minute, second := component("hour", digitForms), component("minute", digitForms), component("second", digitForms)
	clock := key(hour, minute, second, component("timeZoneName", []string{"", "short", "long", "shortOffset", "longOffset"}))
	if second == "" {
		o.rejectUnsupported("fractionalSecondDigits", "it needs second too")
	} else if date != ",,," && strings.HasSuffix(date, ",,,") {
		o.rejectUnsupported("fractionalSecondDigits", "with weekday it needs day too")
	}
	if dateStyle, timeStyle := o.readEnum("dateStyle", styleForms...), o.readEnum("timeStyle", styleForms...); dateStyle+timeStyle != "" {
		if strings.Trim(date+clock, ",") != "" {
			o.setError("dateStyle and timeStyle cannot go with components such as year, hour or timeZoneName; use one kind or the other")
		}
		return l.DateStyles[key(dateStyle, timeStyle, cycle)]
	}
	if hour == "" {
		cycle = ""
	}
	frames, known := l.Times[key(clock, cycle)]
	if !known {
		o.setError("hour and second need minute between them")
		return ""
	}
	return l.Frames[frames[l.Dates[date].Column]].replace("{date}", string(l.Dates[date].Pattern))
}

// addField parses a part whose value is "resolved option:format", where format is a width, or @ and an index into Names.
func (f *dateFormat) addField(part Part, o *options) {
	field := dateField{Part: part}
	if part.Type != "literal" {
		resolved, format, _ := strings.Cut(part.Value, ":")
		if resolved != "" && o.resolved["timeStyle"] == nil {
			o.resolved[part.Type] = resolved
		}
		position, named := strings.CutPrefix(format, "@")
		if field.width, _ = strconv.Atoi(position); named {
			field.names = f.locale.Names[field.width]
		}
	}
	if part.Type == "hour" {
		o.resolved["hourCycle"], o.resolved["hour12"] = f.cycle, f.cycle < "h23"
	}
	f.fields = append(f.fields, field)
}

// Parts takes milliseconds since 1970.
func (f *dateFormat) Parts(args ...string) ([]Part, error) {
	milliseconds, err := strconv.ParseInt(args[0], 10, 64)
	if err != nil {
		return nil, apierror.Invalid("Invalid time value")
	}
	at := time.UnixMilli(milliseconds).In(f.zone.location)
	parts := make([]Part, len(f.fields))
	for i, field := range f.fields {
		parts[i] = Part{Type: field.Type, Value: f.formatField(field, at)}
	}
	return parts, nil
}

func (f *dateFormat) formatField(field dateField, at time.Time) string {
	var n int
	switch field.Type {
	case "literal":
		return field.Value
	case "timeZoneName":
		return f.zone.formatName(f.locale, field.Value, at)
	case "fractionalSecond":
		return at.Format(".000")[1 : 1+field.width]
	case "weekday":
		return field.names[at.Weekday()]
	case "dayPeriod":
		return field.names[at.Hour()/12]
	case "year":
		if n = max(at.Year(), 1-at.Year()); field.width == 2 { // the year 0 is 1 BC
			n %= 100
		}
	case "month":
		if n = int(at.Month()); field.names != nil {
			return field.names[n-1]
		}
	case "day":
		n = at.Day()
	case "hour":
		n = convertHour(f.cycle, at.Hour())
	case "minute":
		n = at.Minute()
	case "second":
		n = at.Second()
	}
	digits := strconv.Itoa(n)
	return repeatZeros(field.width-len(digits)) + digits
}

func convertHour(cycle string, hour int) int {
	switch cycle {
	case "h11":
		return hour % 12
	case "h12":
		return (hour+11)%12 + 1
	case "h24":
		return (hour+23)%24 + 1
	}
	return hour
}
