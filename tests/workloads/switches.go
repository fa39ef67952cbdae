// `switches WORK` does one kind of work that Go moves to the thread's system stack, until it is ended.
package main

import (
	"os"
	"runtime"
	"time"
)

/*
#include <unistd.h>
void calledFromC(void);
static __thread char moves_the_slot_of_g[40];
static __attribute__((noipa)) void spin_in_c(void) { for (;;) __asm__ volatile("" : : "r"(moves_the_slot_of_g)); }
static __attribute__((noipa)) void wait_in_c(void) { for (;;) pause(); }
static __attribute__((noipa)) void call_back(void) { for (;;) calledFromC(); }
*/
import "C"

var sink time.Time

//go:noinline
func listCallers() {
	for callers := make([]uintptr, 16); ; {
		runtime.Callers(0, callers)
	}
}

//go:noinline
func readClock() {
	for {
		sink = time.Now()
	}
}

//go:noinline
func descend(depth int) int {
	var room [64]int
	if depth == 0 {
		return 0
	}
	room[depth%64] = depth
	return descend(depth-1) + room[3]
}

//go:noinline
func growStacks() {
	for done := make(chan int); ; <-done {
		go func() { done <- descend(100) }()
	}
}

//go:noinline
func spinInC() { C.spin_in_c() }

//go:noinline
func waitInC() { C.wait_in_c() }

//go:noinline
func callThroughC() { C.call_back() }

//export calledFromC
func calledFromC() {
	descend(400) // moves the goroutine's stack, so that saved frame pointers are stale
	listCallers()
}

func main() {
	work := map[string]func(){
		"callers": listCallers, "clock": readClock, "grow": growStacks,
		"c": spinInC, "wait": waitInC, "callback": callThroughC,
	}
	work[os.Args[1]]()
}
