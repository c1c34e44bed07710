package channel

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
)

// MaxReply bounds what is read of one reply.
const MaxReply = 4 << 20

// An Access is a Service's way to its server.
type Access struct {
	// Send makes one request. It follows no redirect, and its errors hold no URL.
	Send func(*http.Request) (*http.Response, error)
	// Token is asked for each request, so that a lock or a new value counts. It returns "" if there is none.
	Token func(context.Context) (string, error)
}

// Post prepares a request with a JSON body.
func Post[T any](ctx context.Context, url string, body T) (*http.Request, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // the escapes would count towards the server's limit
	if err := encoder.Encode(body); err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, &text)
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	return r, nil
}
