package peer

import (
	"os"
	"slices"
	"testing"

	"clawagent/proto"
)

func TestAncestorsEndAtTheTop(t *testing.T) {
	conn, other, err := proto.Pair()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer other.Close()
	parent, _ := Lookup(os.Getppid())
	p, err := Of(conn, parent)
	if err != nil || p.PID != os.Getpid() || p.UID != os.Getuid() || !slices.Equal(p.Ancestors, []ID{parent}) {
		t.Errorf("got %+v, %v", p, err)
	}
	if reused := (ID{p.PID, p.Start + 1}); !p.Alive() || reused.Alive() {
		t.Error("a process is known by its pid and its start together")
	}
}
