// As tests/workloads/leak.c does. Linking the heap profiler in is what leaves Go's sampling on.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
)

// Go rounds a large object up to pages of 8 KiB.
const blockBytes = 65536

var (
	kept    [][]byte
	scratch []byte
)

//go:noinline
func renderPage() {
	for i := 0; i < 2; i++ {
		scratch = make([]byte, blockBytes)
		scratch[0] = 1
	}
}

//go:noinline
func rememberSession() {
	kept = append(kept, make([]byte, blockBytes))
}

func main() {
	if len(os.Args) > 9 {
		runtime.MemProfile(nil, false)
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		rounds, _ := strconv.Atoi(input.Text())
		for ; rounds > 0; rounds-- {
			renderPage()
			rememberSession()
		}
		fmt.Println(len(kept) * blockBytes)
	}
}
