// Package signin has the ways in which a request signs in, other than with a secret in a header. Each has a
// half that finds what a request needs and sees no secret, and a half that wraps the sending once it is permitted.
package signin

import (
	"bytes"
	"io"
	"net/http"
)

// A Send makes one request. The same request may be given to it again.
type Send func(*http.Request) (*http.Response, error)

// maxRepeated bounds a body that is kept so that its request can be sent again.
const maxRepeated = 256 << 10

// repeatable returns a function that gives fresh copies of a request, or nil if its body can be sent only once.
func repeatable(r *http.Request) (func() *http.Request, error) {
	if r.Body == nil {
		return func() *http.Request { return r }, nil
	}
	if r.ContentLength < 0 || r.ContentLength > maxRepeated {
		return nil, nil
	}
	body, err := io.ReadAll(r.Body)
	return func() *http.Request {
		again := r.Clone(r.Context())
		again.Body = io.NopCloser(bytes.NewReader(body))
		return again
	}, err
}

// Renewing answers a 401 by calling renew, which reports whether the credential has changed. If so, and if
// the request can be repeated, it is sent once more. If it cannot, the client's own next try has the new value.
func Renewing(next Send, renew func(*http.Response) (bool, error)) Send {
	return func(r *http.Request) (*http.Response, error) {
		fresh, err := repeatable(r)
		if err != nil {
			return nil, err
		}
		if fresh != nil {
			r = fresh()
		}
		reply, err := next(r)
		if err != nil || reply.StatusCode != http.StatusUnauthorized {
			return reply, err
		}
		changed, err := renew(reply)
		if err == nil && (!changed || fresh == nil) {
			return reply, nil
		}
		_ = reply.Body.Close()
		if err != nil {
			return nil, err
		}
		return next(fresh())
	}
}

// A body is read through one thing, and closed through another.
type body struct {
	io.Reader
	io.Closer
}
