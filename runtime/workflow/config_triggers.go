package workflow

import (
	"crypto/sha256"
	"encoding/json"
	"time"

	"golang.org/x/net/http/httpguts"

	"croft/runtime/schedule"
)

const minPollInterval = time.Second

func readTrigger(f field) Trigger {
	var fields map[string]json.RawMessage
	if !f.decode(&fields) && f.isPresent() {
		return Trigger{}
	}
	switch {
	case fields[TriggerSchedule] != nil:
		return readSchedule(f.readObject("schedule", "timezone", "catch_up", "overlap"))
	case fields[TriggerAt] != nil:
		return readAt(f.readObject("at")("at"))
	case fields[TriggerWebhook] != nil:
		return readWebhook(f.readObject("webhook")("webhook"))
	case fields[TriggerPoll] != nil:
		return readPoll(f.readObject("poll")("poll").readObject("every", "fetch", "key", "initial"))
	}
	f.addError(`Write {schedule: "0 8 * * *"}, {at: "2030-01-01T09:00:00Z"}, {webhook: true} or {poll: {every, fetch, key}}. Running on demand needs no trigger.`,
		"%.80s is not a trigger", f.value)
	return Trigger{}
}

func readSchedule(get func(string) field) Trigger {
	t := Trigger{
		Type: TriggerSchedule, Timezone: "UTC",
		CatchUp:     get("catch_up").readEnum(CatchUpLatest, CatchUpAll, CatchUpNone),
		SkipOverlap: get("overlap").readEnum("allow", "skip") == "skip",
	}
	get("timezone").decode(&t.Timezone)
	if _, err := schedule.LoadZone(t.Timezone); err != nil {
		get("timezone").addError(`Use an IANA name such as "Europe/Stockholm" or "America/New_York".`, "%v", err)
	}
	get("schedule").decode(&t.Schedule)
	if _, err := schedule.Parse(t.Schedule, time.UTC); err != nil {
		get("schedule").addError(`The five fields are minute, hour, day of month, month and day of week: "0 8 * * 1-5" is weekdays at 08:00.`,
			"%q is not a cron line: %v", t.Schedule, err)
	}
	return t
}

func readAt(f field) Trigger {
	var written string
	f.decode(&written)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, written); err == nil {
			return Trigger{Type: TriggerAt, At: at.UTC().Truncate(time.Millisecond)}
		}
	}
	f.addError(`Write it as "2030-03-01T09:00:00Z" or "2030-03-01T09:00:00+01:00".`, "%q is not an ISO 8601 time with a zone", written)
	return Trigger{}
}

func readWebhook(f field) Trigger {
	t := Trigger{Type: TriggerWebhook}
	if string(f.value) == "true" {
		return t
	}
	if f.value[0] != '{' {
		f.addError("", "must be true or {verify?, dedupe_header?}")
		return t
	}
	get := f.readObject("verify", "dedupe_header")
	t.Verify = readAlias(get("verify"))
	if header := get("dedupe_header"); header.decode(&t.DedupeHeader) && !httpguts.ValidHeaderFieldName(t.DedupeHeader) {
		header.addError("", "%q is not the name of a header", t.DedupeHeader)
	}
	return t
}

func readPoll(get func(string) field) Trigger {
	t := Trigger{Type: TriggerPoll, RunInitial: get("initial").readEnum("skip", "run") == "run"}
	if every := get("every"); (every.decode(&t.Every) || !every.isPresent()) && time.Duration(t.Every) < minPollInterval {
		every.addError(`A number is milliseconds; text such as "5 minutes" is clearer.`, "must be at least 1 second")
	}
	get("fetch").requireFunction()
	t.Fetch = sha256.Sum256(get("fetch").value)
	get("key").requireFunction()
	return t
}
