package effect

import (
	"bytes"
	"encoding/json"

	"croft/internal/apierror"
	"croft/internal/duration"
)

// What to do when a write's outcome is unknown and cannot be found out.
const (
	IfUnknownAsk   = "ask"
	IfUnknownRetry = "retry"
	IfUnknownFail  = "fail"
)

// Options is the last argument of a connector call. Zero values mean the defaults.
type Options struct {
	Label   string            `json:"label"`
	Timeout duration.Duration `json:"timeout"`
	Retry   struct {
		Attempts int               `json:"attempts"`
		Backoff  duration.Duration `json:"backoff"`
	} `json:"retry"`
	IfUnknown string `json:"if_unknown"`
}

// ParseOptions reads a call's options; text may be empty or null.
func ParseOptions(text json.RawMessage) (options Options, err error) {
	if len(text) == 0 {
		return options, nil
	}
	const shape = `options is {label?, timeout?, retry?: {attempts, backoff}, if_unknown?: "ask" | "retry" | "fail"}`
	if err := Decode(text, &options); err != nil {
		return options, apierror.Invalid("options: %v", err).WithHint(shape)
	}
	switch options.IfUnknown {
	case "", IfUnknownAsk, IfUnknownRetry, IfUnknownFail:
	default:
		return options, apierror.Invalid("options: if_unknown cannot be %q", options.IfUnknown).WithHint(shape)
	}
	if options.Retry.Attempts < 0 {
		return options, apierror.Invalid("options: retry.attempts must be at least 1").WithHint(shape)
	}
	return options, nil
}

// Decode reads one argument and refuses fields that target lacks, which are usually typos.
func Decode(text json.RawMessage, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(target)
}
