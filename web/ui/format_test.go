package ui

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

func TestFormatErrorHumanizesFieldNames(t *testing.T) {
	assert.Equal(t, "API key is required.", FormatError(provider.NewFieldError("api_key", "is required")))
	assert.Equal(t, "daily_report is paused.", FormatError(apierror.Invalid("daily_report is paused")))
}
