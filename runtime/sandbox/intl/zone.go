package intl

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

var zones = newLazyLoader[struct {
	// Canonical maps every IANA name to ICU's canonical name.
	Canonical map[string]string
	// Histories has an entry for each change of an offset's names: the Unix time, the offset, and an index into ZoneNames.
	Histories map[string][][3]int64
}]("zones")

// zoneFiles replaces time.LoadLocation, which prefers the host's files, so a replay on another host could differ.
var zoneFiles = sync.OnceValue(func() fs.FS {
	archive, _ := files.ReadFile("data/zoneinfo.zip") // a missing file fails below
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		panic(err)
	}
	return reader
})

type zone struct {
	location *time.Location
	history  [][3]int64
}

var fixedOffset = regexp.MustCompile(`^([-+])([01]\d|2[0-3])(?::?([0-5]\d))?$`)

func readZone(o *options) zone {
	given := cmp.Or(o.readString("timeZone"), "UTC")
	if match := fixedOffset.FindStringSubmatch(given); match != nil {
		sign, hours, minutes := match[1], match[2], cmp.Or(match[3], "00")
		offset, _ := time.ParseDuration(sign + hours + "h" + minutes + "m") // the pattern has checked it
		o.resolved["timeZone"] = sign + hours + ":" + minutes
		return zone{location: time.FixedZone("", int(offset.Seconds()))}
	}
	for name, canonical := range zones().Canonical {
		if strings.EqualFold(name, given) {
			data, _ := fs.ReadFile(zoneFiles(), name) // a missing file fails below
			location, err := time.LoadLocationFromTZData(name, data)
			if err != nil {
				panic(err)
			}
			o.resolved["timeZone"] = canonical
			if history, own := zones().Histories[name]; own {
				return zone{location, history}
			}
			return zone{location, zones().Histories[canonical]}
		}
	}
	o.setError(`%.60q is not a time zone; use an IANA name such as "Europe/Stockholm", or an offset such as "+02:00"`, given)
	return zone{}
}

// formatName writes the zone in a style of timeZoneName.
func (z zone) formatName(l *locale, style string, at time.Time) string {
	_, offset := at.Zone()
	long := 0
	if strings.HasPrefix(style, "long") {
		long = 1
	}
	name := ""
	if !strings.HasSuffix(style, "Offset") {
		for i, entry := range slices.Backward(z.history) {
			if entry[1] == int64(offset) && (entry[0] <= at.Unix() || i == 0) {
				name = l.ZoneNames[entry[2]][long]
				break
			}
		}
	}
	return cmp.Or(name, formatOffset(l, offset, long))
}

func formatOffset(l *locale, offset, long int) string {
	if offset == 0 {
		return l.Offsets.Zero[long]
	}
	name := l.Offsets.East
	if offset < 0 {
		name, offset = l.Offsets.West, -offset
	}
	hours := strconv.Itoa(offset / 3600)
	name += repeatZeros(1+long-len(hours)) + hours
	if long == 1 || offset%3600 != 0 {
		name += fmt.Sprintf(":%02d", offset/60%60)
	}
	if offset%60 != 0 {
		name += fmt.Sprintf(":%02d", offset%60)
	}
	return name
}
