package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// A workload runs a workflow whose step i gives i, and which returns the sum of its steps.
type workload struct {
	workflow       string
	steps, clients int
	// runs, if set, is how many runs to time, rather than all that fit in the duration.
	runs int
}

var workloads = map[string]workload{
	"throughput": {workflow: "steps", steps: 10, clients: 64},
	"calls":      {workflow: "calls", steps: 10, clients: 64},
	"latency":    {workflow: "steps", steps: 3, clients: 1},
	"fanout":     {workflow: "fanout", steps: 100, clients: 1},
	"long1000":   {workflow: "steps", steps: 1000, clients: 1, runs: 5},
	"long10000":  {workflow: "steps", steps: 10_000, clients: 1, runs: 1},
	"long100000": {workflow: "steps", steps: 100_000, clients: 1, runs: 1},
}

type measurement struct {
	Workload       string  `json:"workload"`
	Runs           int     `json:"runs"`
	StepsPerSecond int     `json:"steps_per_s"`
	Median         float64 `json:"p50_ms"`
	P99            float64 `json:"p99_ms"`
}

func (w workload) measure(url, echo string) (measurement, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: w.clients}, Timeout: 5 * time.Minute}
	body := fmt.Appendf(nil, `{"n":%d,"url":"%s/echo"}`, w.steps, echo)
	startTime := time.Now()
	if w.runs == 0 {
		startTime = startTime.Add(*warmUp)
	}
	more := func(done int) bool { return done < w.runs || w.runs == 0 && time.Since(startTime) < *measuredDuration }

	var clients errgroup.Group
	perClient := make([][]time.Duration, w.clients)
	for i := range perClient {
		clients.Go(func() error {
			for more(len(perClient[i])) {
				sent := time.Now()
				if err := w.runOnce(client, url, body); err != nil {
					return err
				}
				if time.Now().After(startTime) {
					perClient[i] = append(perClient[i], time.Since(sent))
				}
			}
			return nil
		})
	}
	if err := clients.Wait(); err != nil {
		return measurement{}, err
	}
	elapsed, times := time.Since(startTime), slices.Concat(perClient...)
	if len(times) == 0 {
		return measurement{}, errors.New("no run ended in the measured time; raise -duration")
	}
	slices.Sort(times)
	at := func(percent int) float64 { return float64(times[len(times)*percent/100].Microseconds()) / 1000 }
	return measurement{Runs: len(times), StepsPerSecond: int(float64(len(times)*w.steps) / elapsed.Seconds()), Median: at(50), P99: at(99)}, nil
}

func (w workload) runOnce(client *http.Client, url string, body []byte) error {
	response, err := client.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if expected := strconv.Itoa(w.steps * (w.steps - 1) / 2); err == nil && string(bytes.TrimSpace(reply)) != expected {
		err = fmt.Errorf("the reply is %s %.200q, not %s", response.Status, reply, expected)
	}
	return err
}

// startEchoServer starts the external service of the calls workload, which runs until the process exits.
func startEchoServer() (url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // a failure shows in the calls
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
	return "http://" + listener.Addr().String(), nil
}
