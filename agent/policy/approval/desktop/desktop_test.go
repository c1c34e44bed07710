package desktop

import (
	"net"
	"testing"
)

func TestASilentBusIsWaitedForOnce(t *testing.T) {
	bus, err := net.Listen("unix", t.TempDir()+"/bus")
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+bus.Addr().String())
	if first, second := CanAsk(t.Context()), CanAsk(t.Context()); first || second {
		t.Fatal("a bus that says nothing can ask")
	}
	if _, _, joined := probes.Do("", func() (any, error) { return false, nil }); !joined {
		t.Error("the second call waited for its probe to end")
	}
}
