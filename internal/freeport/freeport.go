// Package freeport picks the host's side of a published port.
package freeport

import (
	"net"
	"strconv"
	"strings"
)

// Pick returns a port on which nothing listens now: the wanted one if it can, and any for 0.
func Pick(wanted int) (int, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(wanted))
	if err != nil && wanted != 0 {
		return Pick(0)
	} else if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Fill gives each 0:INSIDE in a list a free port, and returns a sentence about each.
func Fill(publish []string) (notes []string, err error) {
	for i, text := range publish {
		inside, ok := strings.CutPrefix(text, "0:")
		if _, err := strconv.ParseUint(inside, 10, 16); !ok || err != nil {
			continue
		}
		port, err := Pick(0)
		if err != nil {
			return nil, err
		}
		publish[i] = strconv.Itoa(port) + ":" + inside
		notes = append(notes, "port "+inside+" is published at http://localhost:"+strconv.Itoa(port))
	}
	return notes, nil
}
