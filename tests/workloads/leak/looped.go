// Damages its own list of heap buckets, so that a deep one follows itself.
package main

import (
	"fmt"
	"runtime"
	"unsafe"
)

//go:linkname buckets runtime.mbuckets
var buckets uintptr

var bucket [1200]uintptr

func main() {
	runtime.MemProfile(nil, true)
	address := uintptr(unsafe.Pointer(&bucket))
	bucket[1], bucket[2], bucket[5] = address, 1, 1100
	buckets = address
	fmt.Println("ready")
	fmt.Scanln()
}
