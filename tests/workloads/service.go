// A net/http service whose handlers wait, or burn CPU, in known ways, and its clients.
//
//	service serve IDLE LEAKS_PER_SECOND    prints its address
//	service ask ADDRESS PATH=CLIENTS[=PAUSE]...
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	ledger sync.Mutex
	jobs   = make(chan chan int)
	never  = make(chan int)
	sink   uint64
)

//go:noinline
func updateLedger() {
	ledger.Lock()
	time.Sleep(4 * time.Millisecond)
	ledger.Unlock()
}

//go:noinline
func askWorker() {
	answer := make(chan int)
	jobs <- answer
	<-answer
}

//go:noinline
func awaitTimeout() {
	select {
	case <-never:
	case <-time.After(40 * time.Millisecond):
	}
}

//go:noinline
func nap() { time.Sleep(30 * time.Millisecond) }

//go:noinline
func work() {
	for answer := range jobs {
		time.Sleep(4 * time.Millisecond)
		answer <- 1
	}
}

//go:noinline
func idle() { <-never }

//go:noinline
func forgotten() { <-never }

//go:noinline
func leak(perSecond int) {
	for range time.Tick(time.Second / time.Duration(perSecond)) {
		go forgotten()
	}
}

//go:noinline
func burn(units int) {
	value := sink
	for i := 0; i < units*1000000; i++ {
		value = value*6364136223846793005 + 1
	}
	sink = value
}

func route(path string, handle func()) {
	http.HandleFunc(path, func(_ http.ResponseWriter, request *http.Request) {
		labels := pprof.Labels("route", path, "method", request.Method)
		pprof.Do(context.Background(), labels, func(context.Context) { handle() })
	})
}

// More labels than are kept, and texts that are long or no UTF-8.
func oddLabels() {
	pairs := []string{"a long", strings.Repeat("x", 5000), "b bytes", "\xff<b>\x00;\n"}
	pprof.Do(context.Background(), pprof.Labels(pairs...), func(context.Context) { burn(5) })
	for i := 0; i < 40; i++ {
		pairs = append(pairs, fmt.Sprint("key", i%20), "many")
	}
	pprof.Do(context.Background(), pprof.Labels(pairs[4:]...), func(context.Context) { burn(5) })
}

func number(text string) int {
	value, _ := strconv.Atoi(text)
	return value
}

func serve(idlers, leaks int) {
	for i := 0; i < idlers; i++ {
		go idle()
	}
	if leaks > 0 {
		go leak(leaks)
	}
	go work()
	route("/lock", updateLedger)
	route("/channel", askWorker)
	route("/select", awaitTimeout)
	route("/sleep", nap)
	route("/collect", runtime.GC)
	route("/search", func() { burn(6) })
	route("/cart", func() { burn(3) })
	route("/health", func() { burn(1) })
	route("/odd", oddLabels)
	route("/watch-blocking", func() { runtime.SetBlockProfileRate(1) })
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println(listener.Addr())
	http.Serve(listener, nil)
}

// Each client asks for its paths, which are joined by commas, in turn.
func ask(address string, loads []string) {
	for _, load := range loads {
		parts := strings.Split(load+"=0s", "=")
		pause, _ := time.ParseDuration(parts[2])
		for i := 0; i < number(parts[1]); i++ {
			go func() {
				client := http.Client{Transport: &http.Transport{}}
				for {
					for _, path := range strings.Split(parts[0], ",") {
						response, err := client.Get("http://" + address + path)
						if err != nil {
							os.Exit(1)
						}
						io.Copy(io.Discard, response.Body)
						response.Body.Close()
						time.Sleep(pause)
					}
				}
			}()
		}
	}
	select {}
}

func main() {
	if os.Args[1] == "serve" {
		serve(number(os.Args[2]), number(os.Args[3]))
	} else {
		ask(os.Args[2], os.Args[3:])
	}
}
