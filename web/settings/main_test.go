package settings_test

import (
	"testing"

	"croft/app/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
