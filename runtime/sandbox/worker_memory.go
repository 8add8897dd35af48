package sandbox

import "runtime/metrics"

// memoryMeter estimates the heap that each session of a worker retains. A session is charged for all that its turns
// allocate, and after each garbage collection the charges are scaled down so that their sum is at most the live heap.
type memoryMeter struct {
	samples                         []metrics.Sample
	allocatedBytes, collectionCount int64
	sessionBytes                    map[uint64]int64
	totalBytes                      int64
}

func newMemoryMeter() *memoryMeter {
	m := &memoryMeter{
		samples:      []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}},
		sessionBytes: map[uint64]int64{},
	}
	m.takeSample()
	return m
}

// takeSample returns the bytes allocated since the previous sample, and the live heap if a collection has ended since then.
func (m *memoryMeter) takeSample() (newBytes, liveBytes int64, hasCollected bool) {
	metrics.Read(m.samples)
	allocatedBytes, collectionCount := int64(m.samples[0].Value.Uint64()), int64(m.samples[1].Value.Uint64())
	newBytes, hasCollected = allocatedBytes-m.allocatedBytes, collectionCount != m.collectionCount
	m.allocatedBytes, m.collectionCount = allocatedBytes, collectionCount
	return newBytes, int64(m.samples[2].Value.Uint64()), hasCollected
}

// chargeAllocations charges session for the turn that has just ended, and returns its new estimate in bytes.
func (m *memoryMeter) chargeAllocations(session uint64) int64 {
	newBytes, liveBytes, hasCollected := m.takeSample()
	if hasCollected && m.totalBytes > liveBytes {
		scale := float64(liveBytes) / float64(m.totalBytes)
		m.totalBytes = 0
		for id, bytes := range m.sessionBytes {
			m.sessionBytes[id] = int64(float64(bytes) * scale)
			m.totalBytes += m.sessionBytes[id]
		}
	}
	if hasCollected {
		// The turn retains at most what was live at the last collection and what it allocated after that.
		newBytes = min(newBytes, readHeapObjectBytes())
	}
	m.sessionBytes[session] += newBytes
	m.totalBytes += newBytes
	return m.sessionBytes[session]
}

func readHeapObjectBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func (m *memoryMeter) getOtherSessionsBytes(session uint64) int64 {
	return m.totalBytes - m.sessionBytes[session]
}

// removeSession returns the session's last estimate in bytes.
func (m *memoryMeter) removeSession(session uint64) int64 {
	bytes := m.sessionBytes[session]
	m.totalBytes -= bytes
	delete(m.sessionBytes, session)
	return bytes
}
