// A net/http shop with a route for each fault, the peer that all shops call, and their client.
//
//	shop serve PORT PEER
//	shop peer PORT               /N answers after N milliseconds
//	shop ask URL CLIENTS PAUSE
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"
)

type item struct {
	Name  string
	Price int
}

var (
	ledger   sync.Mutex
	receipts = make(chan int)
	client   = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

func get(url string) {
	response, err := client.Get(url)
	if err != nil {
		time.Sleep(50 * time.Millisecond)
		return
	}
	io.Copy(io.Discard, response.Body)
	response.Body.Close()
}

//go:noinline
func listItems(out io.Writer) {
	items := make([]item, 200)
	for i := range items {
		items[i] = item{fmt.Sprint("item ", i), i * 7919 % 101}
	}
	sort.Slice(items, func(a, b int) bool { return items[a].Price < items[b].Price })
	json.NewEncoder(out).Encode(items)
}

//go:noinline
func bookOrder() {
	ledger.Lock()
	defer ledger.Unlock()
	get(os.Args[3] + "/20")
}

//go:noinline
func sendReceipt() { receipts <- 1 }

var coupon = regexp.MustCompile(`(\w+\s?)+-\d{4}$`)

//go:noinline
func checkCoupon() bool { return coupon.MatchString(strings.Repeat("spring sale ", 20000)) }

var cache []*item

func serve() {
	cached, _ := strconv.Atoi(os.Getenv("CACHED_ITEMS"))
	for i := 0; i < cached; i++ {
		cache = append(cache, &item{fmt.Sprint("item ", i), i})
	}
	routes := map[string]func(){
		"/":        func() {},
		"/book":    bookOrder,
		"/receipt": func() { go sendReceipt() },
		"/coupon":  func() { checkCoupon() },
	}
	for path, fault := range routes {
		fault := fault
		http.HandleFunc(path, func(out http.ResponseWriter, _ *http.Request) {
			fault()
			listItems(out)
		})
	}
}

func answerLate(out http.ResponseWriter, request *http.Request) {
	milliseconds, _ := strconv.Atoi(request.URL.Path[1:])
	time.Sleep(time.Duration(milliseconds) * time.Millisecond)
	io.WriteString(out, "ok")
}

func ask() {
	clients, _ := strconv.Atoi(os.Args[3])
	pause, _ := time.ParseDuration(os.Args[4])
	for i := 0; i < clients; i++ {
		go func() {
			for {
				get(os.Args[2])
				time.Sleep(pause)
			}
		}()
	}
	select {}
}

func main() {
	switch os.Args[1] {
	case "serve":
		serve()
	case "peer":
		http.HandleFunc("/", answerLate)
	default:
		ask()
	}
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[2], nil))
}
