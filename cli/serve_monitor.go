package cli

import (
	"fmt"
	"net"
	"net/http"

	"croft/app"
	"croft/internal/monitor"
)

type monitorFlags struct {
	Metrics     string `placeholder:"HOST:PORT" help:"Serve /metrics for Prometheus on this address, which only you should be able to reach."`
	LogFormat   string `enum:"text,json" default:"text" placeholder:"text|json" help:"The form of the log (default: ${default})."`
	LogRequests bool   `help:"Log each request's route, status, time and client."`
}

// startMonitoring returns the app's handler with request logging and metrics as the flags select, and a function that stops the
// metrics server.
func (f monitorFlags) startMonitoring(croft *app.App) (handler http.Handler, stop func() error, err error) {
	if handler = croft.Handler; f.LogRequests {
		handler = monitor.LogRequests(handler)
	}
	if f.Metrics == "" {
		return handler, func() error { return nil }, nil
	}
	listener, err := net.Listen("tcp", f.Metrics)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; pass another --metrics", err)
	}
	handler, metrics := monitor.MeasureRequests(handler, croft.Collect)
	server := newHTTPServer(metrics)
	go server.Serve(listener) //nolint:errcheck // a failure shows as a failed scrape
	return handler, server.Close, nil
}
