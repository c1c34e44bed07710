package proxy

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"clawagent/agent/config"
	"clawagent/agent/internal/authority"
	"clawagent/agent/internal/mask"

	"golang.org/x/net/http/httpguts"
)

func decodeBasic(value string) (pair string, ok bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " ="))
	return string(decoded), err == nil
}

// A slot is a header's value that has placeholders in it.
type slot struct {
	value *string
	text  string // the value, decoded if it is Basic
	basic bool
	swaps []authority.Swap
}

// slots finds the placeholders that are to be swapped.
func (x *exchange) slots(access authority.Access, h http.Header) (slots []slot) {
	if len(access.Bound) == 0 {
		return nil
	}
	for header, values := range h {
		if access.Inject != nil && header == access.Inject.Header {
			continue // the route replaces it
		}
		for i, value := range values {
			s := slot{value: &values[i], text: value}
			if pair, ok := decodeBasic(value); ok && !strings.Contains(value, placeholderPrefix) {
				s.text = pair
				s.basic = true
			}
			for name, bindings := range access.Bound {
				placeholder, given := x.port.Placeholders[name]
				if given && strings.Contains(s.text, placeholder) && bindings.Swap(header) {
					s.swaps = append(s.swaps, authority.Swap{Credential: name, Header: header})
				}
			}
			if s.swaps != nil {
				slots = append(slots, s)
			}
		}
	}
	return slots
}

// inject puts the permit's secrets into the header.
func (x *exchange) inject(access authority.Access, h http.Header, slots []slot) error {
	valid := true
	for _, s := range slots {
		for _, swap := range s.swaps {
			s.text = strings.ReplaceAll(s.text, x.port.Placeholders[swap.Credential], x.permit.Secrets[swap.Credential])
		}
		if s.basic {
			s.text = "Basic " + base64.StdEncoding.EncodeToString([]byte(s.text))
		}
		*s.value = s.text
		valid = valid && httpguts.ValidHeaderFieldValue(s.text)
	}
	if access.Inject != nil {
		value := access.Inject.Fill(x.permit.Secrets)
		h[access.Inject.Header] = []string{value}
		valid = valid && httpguts.ValidHeaderFieldValue(value)
	}
	if !valid {
		return fmt.Errorf(
			"%s holds a line break or control character, which no header can; keep only the token in its source",
			strings.Join(x.record.Credentials, " or "))
	}
	return nil
}

// scrubber returns what to take out of the reply, or nil: each secret that has been sent to this host
// by any request, since the server may have kept it. Other secrets are left out on purpose.
// A server that saw which of its bytes we hold back could guess them a byte at a time.
func (x *exchange) scrubber(access authority.Access) *mask.Set {
	if !access.Opens() {
		return nil
	}
	names := append(config.Names(access.Bound), x.permit.View().SentTo(x.to)...)
	return x.injected.set(names, x.permit.Secrets)
}

// injected remembers the secrets that have gone out.
type injected struct {
	mu     sync.Mutex
	values map[string][]string  // the last few of each credential, since tokens rotate
	sets   map[string]*mask.Set // by the names in them
}

func (in *injected) set(names []string, fresh map[string]string) *mask.Set {
	const kept = 3
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.values == nil {
		in.values = map[string][]string{}
		in.sets = map[string]*mask.Set{}
	}
	for name, value := range fresh {
		if values := in.values[name]; !slices.Contains(values, value) {
			in.values[name] = append(values[max(0, len(values)-kept+1):], value)
			clear(in.sets)
		}
	}
	key := strings.Join(names, "\x00")
	set, ok := in.sets[key]
	if !ok {
		var secrets []string
		for _, name := range names {
			secrets = append(secrets, in.values[name]...)
		}
		if len(secrets) > 0 {
			set = mask.New(secrets...)
		}
		in.sets[key] = set
	}
	return set
}
