package mcp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/internal/apierror"
)

func TestResourcesRefuseUnknownFilters(t *testing.T) {
	s := apptest.New(t)
	for _, path := range []string{"/runs?q=1042", "/runs?status=failed&status=queued", "/workflows?prefix=a", "/files?offset=1", "/records?q=a"} {
		_, code := s.TryRead("croft://" + apptest.Scope + path)
		assert.Equal(t, apierror.InvalidArgument, code, path)
	}
}
