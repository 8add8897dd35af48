// Command bench times durable workflows over HTTP, and prints one JSON line for
// each workload. It starts a Croft of its own, or drives any engine at a URL.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"
)

var (
	binary           = flag.String("croft", "./croft", "the binary to start, with default settings on an empty data directory")
	parentDirectory  = flag.String("dir", "", "where to make that directory; it must be on a real disk (default: the temporary directory)")
	engineURL        = flag.String("url", "", "drive this engine instead: a URL that waits for the result, with {workflow} for steps, calls or fanout")
	workloadNames    = flag.String("run", "throughput,calls,latency,fanout,long1000,long10000", "the workloads, in order; for Croft there are also start and park")
	warmUp           = flag.Duration("warmup", 3*time.Second, "unmeasured time before a timed workload")
	measuredDuration = flag.Duration("duration", 10*time.Second, "measured time of a timed workload")
)

// sharedServer serves every timed workload, so later ones run against a database that earlier ones have filled.
var sharedServer *croftServer

func main() {
	flag.Parse()
	err := run()
	if sharedServer != nil {
		sharedServer.stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	echo, err := startEchoServer()
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(*workloadNames, ",") {
		result, err := runWorkload(name, echo)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
			return err
		}
	}
	return nil
}

func runWorkload(name, echo string) (any, error) {
	if runProcessWorkload := processWorkloads[name]; runProcessWorkload != nil && *engineURL == "" {
		return runProcessWorkload()
	}
	load, known := workloads[name]
	if !known {
		return nil, errors.New("unknown workload")
	}
	url := strings.ReplaceAll(*engineURL, "{workflow}", load.workflow)
	if *engineURL == "" {
		if sharedServer == nil {
			var err error
			if sharedServer, err = startCroft(echo, "steps", "calls", "fanout"); err != nil {
				return nil, err
			}
		}
		url = sharedServer.getWebhookURL(load.workflow) + "?wait=true"
	}
	result, err := load.measure(url, echo)
	result.Workload = name
	return result, err
}
