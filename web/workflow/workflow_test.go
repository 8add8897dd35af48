package workflow

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
)

func TestParseOverlappingRunID(t *testing.T) {
	id := uuid.New()
	assert.Equal(t, id, parseOverlappingRunID("run "+id.String()+" had not ended"))
	assert.Equal(t, uuid.Nil, parseOverlappingRunID("Croft was not running; ticks missed from here on: 3"))
}
