// Writes Go's own CPU profile of requests that carry pprof.Do labels, and its heap profile, whose
// samples carry the numeric label `bytes`. Usage: labelled CPU_FILE HEAP_FILE
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func spin(length time.Duration) {
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < 100000; i++ {
		}
	}
}

func serve(length time.Duration, labels ...string) {
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { spin(length) })
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1
	check(pprof.StartCPUProfile(create(os.Args[1])))
	serve(300*time.Millisecond, "route", "/cart", "tenant", "a")
	serve(200*time.Millisecond, "route", "/cart", "tenant", "b")
	serve(200*time.Millisecond, "route", "/search?q=é", "tenant", "a")
	spin(200 * time.Millisecond)
	pprof.StopCPUProfile()

	for i := 0; i < 30; i++ {
		kept = append(kept, make([]byte, 65536<<(i%3)))
	}
	runtime.GC()
	check(pprof.WriteHeapProfile(create(os.Args[2])))
}
