// Serves as many requests as its argument says. A deploy sets PRICE_PASSES to 2.
package main

import (
	"fmt"
	"os"
	"strconv"
)

const PRICE_PASSES = 1

func parseOrders(seed uint32) uint32 {
	for i := uint32(0); i < 200000; i++ {
		seed = seed*31 + seed>>7 + i
	}
	return seed
}

// It is too large for the compiler to inline unless a profile says that it is hot.
func priceCart(seed uint32) uint32 {
	if seed == 0 {
		fmt.Println("an empty cart", seed, PRICE_PASSES)
	}
	for i := uint32(0); i < 100000*PRICE_PASSES; i++ {
		seed = seed*33 + seed>>5 + i
	}
	return seed
}

func main() {
	renderPage := func(seed uint32) uint32 {
		for i := uint32(0); i < 150000; i++ {
			seed = seed*17 + seed>>3 + i
		}
		return seed
	}
	seed := uint32(1)
	for left, _ := strconv.Atoi(os.Args[1]); left > 0; left-- {
		seed = parseOrders(seed)
		seed = priceCart(seed)
		seed = renderPage(seed)
	}
	fmt.Println(seed)
}
