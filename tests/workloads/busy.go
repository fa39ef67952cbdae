// Sorts, hashes and allocates in several goroutines for ever, so that the collector, the scheduler
// and stack growth all run.
package main

import (
	"crypto/sha256"
	"sort"
	"strconv"
	"time"
)

//go:noinline
func churn(round int) byte {
	words := map[string]int{}
	for i := 0; i < 5000; i++ {
		words[strconv.Itoa(i*round)] = i
	}
	var keys []string
	for word := range words {
		keys = append(keys, word)
	}
	sort.Strings(keys)
	return sha256.Sum256(make([]byte, 64*len(keys)))[0] + byte(time.Now().Unix())
}

func main() {
	done := make(chan byte)
	for round := 1; ; round++ {
		go func() { done <- churn(round) }()
		go func() { done <- churn(round + 1) }()
		<-done
		<-done
	}
}
