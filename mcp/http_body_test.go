package mcp_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/app/apptest"
	"croft/mcp"
)

// sendPartialBody declares a body of 9 MB, and sends only its first sentBytes.
func sendPartialBody(t *testing.T, s *apptest.Server, path, key string, sentBytes int) net.Conn {
	host := strings.TrimPrefix(s.URL, "http://")
	connection, err := net.Dial("tcp", host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	require.NoError(t, connection.SetDeadline(time.Now().Add(25*time.Second)))
	_, err = fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s", path, host, key, 9<<20, strings.Repeat(" ", sentBytes))
	require.NoError(t, err)
	return connection
}

func requireRejectedAndClosed(t *testing.T, connection net.Conn) {
	t.Helper()
	reader := bufio.NewReader(connection)
	response, err := http.ReadResponse(reader, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.GreaterOrEqual(t, response.StatusCode, http.StatusBadRequest)
	_, err = io.Copy(io.Discard, reader)
	require.NoError(t, err)
}

func TestAWaitingOrStalledLargeRequestDelaysNoOtherCaller(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.BodyTimeout = time.Hour })
	s.Write("slow", "", `await ctx.sleep("20 seconds");`)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		s.Try("workflow_run", apptest.Args{"workflow": "slow", "wait_seconds": 120, "input": apptest.Args{"text": strings.Repeat("x", 4_900_000)}})
	}()
	apptest.WaitUntil(t, "the run to sleep", func() bool {
		runs := s.ListRuns("slow")
		return len(runs) == 1 && runs[0].Get("status").Str == "sleeping"
	})
	sendPartialBody(t, s, mcp.Path, s.APIKey, 8<<20)

	key, err := s.Accounts.AdminKey("other@example.com", "other/main")
	require.NoError(t, err)
	apptest.Connect(t, s.URL+mcp.Path, key).Call("file_put", apptest.Args{"scope": "other/main", "name": "large.txt", "text": strings.Repeat("x", 9<<20)})
	select {
	case <-finished:
		t.Error("file_put waited for workflow_run")
	default:
	}
	s.Clock.Advance(time.Minute)
	<-finished
}

func TestStalledBodiesAreClosed(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.BodyTimeout = 500 * time.Millisecond })
	for _, connection := range []net.Conn{
		sendPartialBody(t, s, mcp.Path, s.APIKey, 10),
		sendPartialBody(t, s, mcp.Path, "invalid", 10),
		sendPartialBody(t, s, mcp.TransferPath+apptest.Scope+"/rows", s.APIKey, 10),
		sendPartialBody(t, s, "/oauth/register", "", 10),
	} {
		requireRejectedAndClosed(t, connection)
	}
	// The timeout does not apply once the body has been read.
	s.Write("slow", "", `await ctx.sleep("1 second");`)
	start := time.Now()
	s.Call("workflow_run", apptest.Args{"workflow": "slow", "wait_seconds": 2})
	assert.GreaterOrEqual(t, time.Since(start), 2*time.Second)
}

func TestShutdownClosesStalledBodies(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.BodyTimeout = time.Hour })
	connection := sendPartialBody(t, s, mcp.Path, s.APIKey, 10)
	s.Drain(t.Context())
	requireRejectedAndClosed(t, connection)
}
