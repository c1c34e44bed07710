// Command load sends requests through each proxy in turn, and prints the median
// nanoseconds that a request took of each round.
package main

import (
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

var (
	target      = flag.String("url", "", "what to get")
	rounds      = flag.Int("rounds", 1, "rounds for each proxy")
	requests    = flag.Int("requests", 1, "requests on each connection in a round")
	connections = flag.Int("connections", 1, "connections at a time")
	body        = flag.String("body", "", "JSON to post")
	against     = flag.String("against", "", "another URL to time after each")
	fresh       = flag.Bool("fresh", false, "a new connection for each request")
)

func send(client *http.Client, target string) (*http.Response, error) {
	if *body == "" {
		return client.Get(target)
	}
	return client.Post(target, "application/json", strings.NewReader(*body))
}

func round(proxy, target string) time.Duration {
	via, err := url.Parse(proxy)
	if err != nil {
		log.Fatal(err)
	}
	if proxy == "direct" {
		via = nil
	}
	began := time.Now()
	var all sync.WaitGroup
	for range *connections {
		all.Go(func() {
			client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via), DisableKeepAlives: *fresh, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
			defer client.CloseIdleConnections()
			for range *requests {
				reply, err := send(client, target)
				if err != nil {
					log.Fatal(err)
				}
				if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.StatusCode != http.StatusOK {
					log.Fatal(reply.Status, err)
				}
				_ = reply.Body.Close()
			}
		})
	}
	all.Wait()
	return time.Since(began) / time.Duration(*connections**requests)
}

func main() {
	flag.Parse()
	var ways [][2]string
	for _, proxy := range flag.Args() {
		ways = append(ways, [2]string{proxy, *target})
		if *against != "" {
			ways = append(ways, [2]string{proxy, *against})
		}
	}
	times := make([][]time.Duration, len(ways))
	for range *rounds {
		for i, way := range ways {
			times[i] = append(times[i], round(way[0], way[1]))
		}
	}
	for _, list := range times {
		slices.Sort(list)
		fmt.Println(int64(list[len(list)/2]))
	}
}
