package soak

import (
	"context"
	"maps"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/models"
)

// readings is how many a soak takes, if it is long enough for one a second.
const readings = 240

// read takes a reading if one is due.
func (r *record) read() {
	now := models.Reading{Seconds: r.elapsed().Round(100 * time.Millisecond).Seconds()}
	var (
		last    float64
		servers []*postgres.Server
	)
	r.change(func(result *models.Result) {
		if n := len(result.Soak.Readings); n > 0 {
			last = result.Soak.Readings[n-1].Seconds
		}
		now.Trials, _ = r.counts()
		now.Behaviours = r.behaviours()
		servers = slices.Collect(maps.Values(r.labs))
	})
	if now.Seconds-last < max(r.Duration/readings, time.Second).Seconds() {
		return
	}
	measure(&now, servers)
	r.change(func(result *models.Result) { result.Soak.Readings = append(result.Soak.Readings, now) })
}

// measure fills in what this process and its databases use.
func measure(now *models.Reading, servers []*postgres.Server) {
	ctx, done := context.WithTimeout(context.Background(), 2*time.Second)
	defer done()
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	now.Heap, now.Goroutines = int(heap[0].Value.Uint64()), runtime.NumGoroutine()
	self := process.Process{Pid: int32(os.Getpid())}
	if memory, err := self.MemoryInfoWithContext(ctx); err == nil {
		now.Memory = int(memory.RSS)
	}
	files, _ := self.NumFDsWithContext(ctx)
	now.Files = int(files)
	for _, server := range servers {
		size, _ := server.Size(ctx)
		now.Database += size
	}
}
