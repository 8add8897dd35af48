package mcp_test

import (
	"testing"

	"croft/internal/app/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
