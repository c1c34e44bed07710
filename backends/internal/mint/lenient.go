package mint

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/oauth2"
)

const maxReply = 1 << 20

// forLibrary returns a context with which the library's requests go through the client.
func (c Client) forLibrary(ctx context.Context) context.Context {
	client := *c.HTTP
	client.Transport = lenient{client.Transport}
	return context.WithValue(ctx, oauth2.HTTPClient, &client)
}

// lenient tidies a server's JSON. The library throws a whole reply away if an optional field has an odd
// form, though the server may have used up the refresh token to make it.
type lenient struct{ next http.RoundTripper }

func (l lenient) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.next == nil {
		l.next = http.DefaultTransport
	}
	reply, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &fields) == nil {
		tidy(fields)
		body, _ = json.Marshal(fields)
		reply.Header.Set("Content-Type", "application/json")
	}
	tidied := *reply
	tidied.Body = io.NopCloser(bytes.NewReader(body))
	tidied.ContentLength = int64(len(body))
	return &tidied, nil
}

// tidy makes the times whole numbers, and drops the other fields that are not text, since we read none such.
func tidy(fields map[string]json.RawMessage) {
	for name, value := range fields {
		seconds, err := strconv.ParseFloat(strings.Trim(string(value), `" `), 64)
		switch isTime := name == "expires_in" || name == "interval"; {
		case isTime && err == nil && !math.IsNaN(seconds):
			fields[name] = strconv.AppendInt(nil, int64(max(-1, min(math.Ceil(seconds), math.MaxInt32))), 10)
		case isTime || value[0] != '"':
			delete(fields, name)
		}
	}
}
