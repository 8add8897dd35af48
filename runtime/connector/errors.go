package connector

import (
	"encoding/json"
	"errors"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/redact"
	"croft/runtime/effect"
)

// redactError returns a copy of err without secrets. It preserves the Retry, Unknown or Doubt type.
func redactError(redactor redact.Redactor, err error) error {
	redacted := errors.New(redactor.Text(err.Error()))
	if coded, ok := errors.AsType[*apierror.Error](err); ok {
		public := &apierror.Error{Code: coded.Code, Message: redactor.Text(coded.Message), Hint: redactor.Text(coded.Hint)}
		if details, err := json.Marshal(coded.Details); err == nil {
			public.Details = provider.DecodeDetails(redactor.JSON(details))
		}
		redacted = public
	}
	if _, ok := errors.AsType[*effect.Doubt](err); ok {
		return &effect.Doubt{Err: redacted}
	}
	if unknown, ok := errors.AsType[*effect.Unknown](err); ok {
		return &effect.Unknown{Err: redacted, After: unknown.After}
	}
	if retry, ok := errors.AsType[*effect.Retry](err); ok {
		return &effect.Retry{Err: redacted, After: retry.After}
	}
	return redacted
}
