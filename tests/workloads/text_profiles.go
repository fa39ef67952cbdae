// Writes each of Go's profiles twice into the current folder: as protobuf, and as text.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func keep(size int) { kept = append(kept, make([]byte, size)) }

//go:noinline
func parked(started *sync.WaitGroup) {
	started.Done()
	select {}
}

//go:noinline
func hold(lock *sync.Mutex, done *sync.WaitGroup) {
	for i := 0; i < 50; i++ {
		lock.Lock()
		time.Sleep(time.Millisecond)
		lock.Unlock()
	}
	done.Done()
}

func write(name string, debug int) {
	file, err := os.Create(fmt.Sprint(name, ".", debug))
	if err != nil {
		panic(err)
	}
	defer file.Close()
	pprof.Lookup(name).WriteTo(file, debug)
}

func main() {
	var lock sync.Mutex
	var group sync.WaitGroup

	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	group.Add(7 + 3)
	for i := 0; i < 7; i++ {
		go parked(&group)
	}
	for i := 0; i < 3; i++ {
		go hold(&lock, &group)
	}
	group.Wait()
	for i := 0; i < 400; i++ {
		keep(128 << 10)
	}
	runtime.GC()
	runtime.GC()
	for _, name := range []string{"heap", "block", "mutex", "goroutine"} {
		write(name, 0)
		write(name, 1)
	}
	write("goroutine", 2)
}
