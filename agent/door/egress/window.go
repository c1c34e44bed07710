package egress

import (
	"context"
	"net/http"
)

// Over HTTP/2, a server sends this much of a reply ahead of its reader, and the daemon must hold it.
// A download gets no more than one window for each round trip.
const (
	wideWindow   = 1 << 20
	narrowWindow = 16 << 10
)

type narrowKey struct{}

// WithNarrowWindow marks a request whose reply must take little memory, however slowly it is read.
func WithNarrowWindow(ctx context.Context) context.Context {
	return context.WithValue(ctx, narrowKey{}, true)
}

func wantsNarrowWindow(r *http.Request) bool { return r.Context().Value(narrowKey{}) != nil }

// narrowed returns a like transport with connections of its own, since the window is set for a whole connection.
func narrowed(wide *http.Transport) *http.Transport {
	narrow := wide.Clone()
	narrow.TLSNextProto = nil // the clone's would hand its HTTP/2 connections to wide
	narrow.HTTP2.MaxReceiveBufferPerStream = narrowWindow
	return narrow
}
