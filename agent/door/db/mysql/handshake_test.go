package mysql

import (
	"reflect"
	"testing"
)

// What was parsed must be the same after it is written and parsed again.
func FuzzHandshake(f *testing.F) {
	f.Add(greeting{version: "8.4.0", nonce: make([]byte, nonceSize), capabilities: offered, plugin: cachingSHA2}.encode())
	f.Add(login{capabilities: offered, user: "app", proof: []byte("proof"), database: "app", plugin: nativePassword}.encode())
	f.Fuzz(func(t *testing.T, payload []byte) {
		if g, err := parseGreeting(payload); err == nil {
			if again, err := parseGreeting(g.encode()); err != nil || !reflect.DeepEqual(again, g) {
				t.Errorf("%+v comes back as %+v, %v", g, again, err)
			}
		}
		if l, err := parseLogin(payload); err == nil {
			if again, err := parseLogin(l.encode()); err != nil || !reflect.DeepEqual(again, l) {
				t.Errorf("%+v comes back as %+v, %v", l, again, err)
			}
		}
	})
}
