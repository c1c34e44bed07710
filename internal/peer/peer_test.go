package peer

import (
	"os"
	"slices"
	"testing"

	"clawagent/proto"
)

func TestAnEarlierPeerLendsOnlyTheLineAboveASharedAncestor(t *testing.T) {
	conn, other, err := proto.Pair()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer other.Close()
	self, err := Of(conn, ID{})
	if err != nil || self.PID != os.Getpid() || len(self.Ancestors) == 0 {
		t.Fatalf("Of = %v, %v", self, err)
	}
	parent := self.Ancestors[0]
	below := ID{PID: -1}
	above := ID{PID: -2}
	reused := ID{PID: parent.PID, Start: parent.Start + 1}
	for name, c := range map[string]struct{ earlier, want []ID }{
		"a cousin":     {[]ID{below, parent, above}, []ID{parent, above}},
		"a stranger":   {[]ID{below, above}, self.Ancestors},
		"a reused pid": {[]ID{reused, above}, self.Ancestors},
	} {
		got, err := Peer{Ancestors: c.earlier}.Next(conn, ID{})
		if err != nil || got.ID != self.ID || !slices.Equal(got.Ancestors, c.want) {
			t.Errorf("after %s: %v, %v; want the ancestors %v", name, got, err, c.want)
		}
	}
}
