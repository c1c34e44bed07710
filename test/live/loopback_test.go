package live_test

import (
	"regexp"
	"testing"
	"time"

	"clawagent/test/internal/rig"
)

func TestPortsAnswerOnIPv6AndZeroPicksOne(t *testing.T) {
	w := world(t)
	w.Config(nothing)
	port := service(t)
	s := w.Open("--port", port, "--publish", "0:5173", "--")
	s.Sh("head -1 </dev/tcp/::1/" + port).OK().Says("hello")
	s.Await("port 5173 is published at")
	serveInside(s, "127.0.0.1", "5173")
	picked := regexp.MustCompile(`http://localhost:(\d+)`).FindStringSubmatch(s.Err.String())[1]
	w.Sh("head -1 </dev/tcp/::1/" + picked).OK().Says("hello")
}

func TestTheTerminalOffersToPublish(t *testing.T) {
	w := world(t)
	rig.Need(t, "python3", "curl")
	w.Config(nothing)
	w.Write("page", "mine\n")
	terminal := w.Terminal("claw-run", "--", "python3", "-m", "http.server", "--bind", "127.0.0.1", "5174")
	terminal.Await("Ctrl-] to publish")
	terminal.Type("\x1d", "[p]ublish")
	published := regexp.MustCompile(`published at (http://localhost:\d+)`)
	w.Eventually("it is published", func() bool { // keys that come too soon are dropped
		terminal.Type("p\r", "")
		time.Sleep(1500 * time.Millisecond)
		return published.MatchString(terminal.Out.String())
	})
	w.Run("curl", "-fsS", published.FindStringSubmatch(terminal.Out.String())[1]+"/page").OK().Prints("mine\n")
}
