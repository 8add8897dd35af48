//go:build race

package engine_test

// raceOverhead allows for the race detector's own memory, which counts towards a worker's resident size.
const raceOverhead = 5
