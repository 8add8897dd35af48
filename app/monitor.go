package app

import (
	"io"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/store"
)

func (a *App) serveHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if err := a.DB.CheckHealth(); err != nil {
		http.Error(w, "writes are failing: "+apierror.ToPublic(err).Message, http.StatusServiceUnavailable)
		return
	}
	if err := a.Records.CheckHealth(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// Collect sends the server-wide metrics to Prometheus. They identify no workspace or person.
func (a *App) Collect(metrics chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value int64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("croft_"+name, help, nil, labels), kind, float64(value))
	}
	counter := func(name, help string, value int64) { send(prometheus.CounterValue, name+"_total", help, value, nil) }
	gauge := func(name, help string, value int64) { send(prometheus.GaugeValue, name, help, value, nil) }

	var held, backedUp int64
	engineStats, err := a.Engine.GetStats()
	if err == nil {
		err = a.DB.View(func(tx *kv.Tx) error {
			if store.GetRestoreHold(tx).IsActive() {
				held = 1
			}
			text, _ := settings.Get(tx, lastBackupKey)
			backedUp, _ = strconv.ParseInt(text, 10, 64) // zero if there has been none
			return nil
		})
	}
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	send(prometheus.GaugeValue, "build_info", "The version, in a label.", 1, prometheus.Labels{"version": a.Version})
	for _, status := range store.RunStatuses {
		if status != store.Completed {
			send(prometheus.GaugeValue, "runs", "Stored runs that have not completed.", int64(engineStats.Stored[status]), prometheus.Labels{"status": string(status)})
		}
	}
	gauge("runs_in_memory", "Runs that the engine is executing.", int64(engineStats.InMemory))
	counter("runs_started", "Runs started.", engineStats.Runs)
	counter("steps", "Steps recorded.", engineStats.Steps)
	counter("connector_calls", "Attempts at outside calls.", engineStats.Calls)
	counter("model_tokens", "Tokens that models used.", engineStats.Tokens)
	poolStats := a.Engine.Sandbox.GetStats()
	counter("sandbox_workers_started", "Sandbox workers started.", poolStats.StartedWorkers)
	counter("sandbox_workers_killed", "Sandbox workers that crashed or passed a limit.", poolStats.KilledWorkers)
	counter("sandbox_evictions", "Runs dropped from a worker to free its memory, and replayed.", poolStats.EvictedSessions)
	stats := a.DB.GetStats()
	counter("commits", "Commits tried.", stats.Commits)
	counter("commit_failures", "Commits that failed.", stats.FailedCommits)
	gauge("database_bytes", "The size of the database.", stats.Bytes)
	gauge("database_free_bytes", "The part of the database that later writes will use.", stats.FreeBytes)
	if availableBytes, _, err := a.DB.GetAvailableBytes(); err == nil {
		gauge("disk_available_bytes", "The free disk space above the reserve.", availableBytes)
	}
	gauge("held", "1 from a restore until its release.", held)
	gauge("last_backup_timestamp_seconds", "When the last successful backup began, or 0.", backedUp)
}
