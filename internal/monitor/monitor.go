// Package monitor provides Prometheus metrics and request logging. It identifies a request by its route pattern and never
// by its URL, which may be a secret.
package monitor

import (
	"log/slog"
	"net"
	"net/http"
	"strconv"

	"github.com/felixge/httpsnoop"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// MeasureRequests returns next with its requests measured, and a handler for /metrics that adds collect's figures.
func MeasureRequests(next http.Handler, collect prometheus.CollectorFunc) (measured, metrics http.Handler) {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "croft_http_request_duration_seconds", Help: "How long requests took.", Buckets: []float64{0.005, 0.025, 0.1, 0.5, 2.5, 10, 60},
	}, []string{"route", "code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(collect, durations, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return observeRequests(next, func(r *http.Request, outcome httpsnoop.Metrics) {
		durations.WithLabelValues(r.Pattern, strconv.Itoa(outcome.Code)).Observe(outcome.Duration.Seconds())
	}), mux
}

// LogRequests logs each request when it has been answered.
func LogRequests(next http.Handler) http.Handler {
	return observeRequests(next, func(r *http.Request, outcome httpsnoop.Metrics) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		slog.Info("request", "route", r.Pattern, "status", outcome.Code, "ms", outcome.Duration.Milliseconds(), "client", client)
	})
}

// observeRequests relies on each ServeMux in next to set the request's Pattern.
func observeRequests(next http.Handler, record func(*http.Request, httpsnoop.Metrics)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { record(r, httpsnoop.CaptureMetrics(next, w, r)) })
}
