package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"
)

// These workloads measure a server's processes, so each starts its own server.
var processWorkloads = map[string]func() (any, error){"start": measureStartup, "park": measureParkedMemory}

// measureStartup measures the time from process start to a first finished run: in an empty directory, which includes
// creating a key and compiling the workflow, and after a kill.
func measureStartup() (any, error) {
	const rounds = 7
	var empty, restarts []time.Duration
	for range rounds {
		startTime := time.Now()
		server, err := startCroft("", "steps")
		if err != nil {
			return nil, err
		}
		finishRun := func() error {
			return workload{steps: 1}.runOnce(http.DefaultClient, server.getWebhookURL("steps")+"?wait=true", []byte(`{"n":1}`))
		}
		if err = finishRun(); err == nil {
			empty = append(empty, time.Since(startTime))
			server.kill()
			startTime = time.Now()
			if err = server.start(); err == nil {
				err = finishRun()
			}
			restarts = append(restarts, time.Since(startTime))
		}
		if server.stop(); err != nil {
			return nil, err
		}
	}
	median := func(times []time.Duration) int64 { slices.Sort(times); return times[rounds/2].Milliseconds() }
	return map[string]any{"workload": "start", "empty_ms": median(empty), "restart_ms": median(restarts)}, nil
}

// measureParkedMemory starts 10,000 runs that sleep for a week. It measures the memory of all processes after 10 seconds,
// and again after the idle workers have exited.
func measureParkedMemory() (any, error) {
	const runs, clients = 10_000, 64
	server, err := startCroft("", "sleeper")
	if err != nil {
		return nil, err
	}
	defer server.stop()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	var starts errgroup.Group
	starts.SetLimit(clients)
	for range runs {
		starts.Go(func() error { return startRun(client, server.getWebhookURL("sleeper")) })
	}
	if err := starts.Wait(); err != nil {
		return nil, err
	}
	result, startTime := map[string]any{"workload": "park", "runs": runs}, time.Now()
	for _, after := range []time.Duration{10 * time.Second, 90 * time.Second} {
		time.Sleep(after - time.Since(startTime))
		if result[fmt.Sprintf("after_%.0f_s", after.Seconds())], err = measureMemory(int32(server.process.Process.Pid)); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func startRun(client *http.Client, url string) error {
	response, err := client.Post(url, "application/json", strings.NewReader("{}"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusAccepted {
		err = fmt.Errorf("the reply is %s %.200q", response.Status, reply)
	}
	return err
}

// memoryUsage is in MiB. PSS divides a shared page between the processes that map it.
type memoryUsage struct {
	Processes int    `json:"processes"`
	RSS       uint64 `json:"rss_mib"`
	PSS       uint64 `json:"pss_mib"`
}

// measureMemory requires Linux.
func measureMemory(pid int32) (total memoryUsage, err error) {
	server := &process.Process{Pid: pid}
	workers, err := server.Children()
	if err != nil {
		return total, err
	}
	for _, each := range append(workers, server) {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", each.Pid))
		if err != nil {
			return total, err
		}
		var rss, pss uint64
		_, sizes, _ := strings.Cut(string(text), "\n")
		if _, err := fmt.Sscanf(sizes, "Rss: %d kB\nPss: %d kB", &rss, &pss); err != nil {
			return total, err
		}
		total = memoryUsage{total.Processes + 1, total.RSS + rss>>10, total.PSS + pss>>10}
	}
	return total, nil
}
