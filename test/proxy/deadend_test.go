package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// All of this runs in the session's own network, which has no way out. The addresses are those for documentation.
func TestWhyNamesEveryDeadEnd(t *testing.T) {
	bothLaunchers(t, func(t *testing.T, w *rig.World, launcher []string) {
		rig.Need(t, "curl", "python3", "ping")
		w.Config(fmt.Sprintf(`profiles: {default: {egress: ['db.test:5432', any.test]}}
http_proxy: {address_range: 192.0.2.0/24, connect_to: {'db.test:6379': &to '%s', 'any.test:7000': *to}}`, counter(t)))
		w.Write("~/.local/bin/docker", "#!/bin/sh\nexit 1\n")
		s := w.Open(launcher...)
		why := func(texts ...string) { t.Helper(); w.Run("clawagent", "why").OK().Says(texts...) }

		s.Sh(`getent hosts db.test`).Says("192.0.2.2")
		s.Sh(bare+`curl -sS https://denied.test/ http://denied.test/`).Says("https://denied.test is not in", "http://denied.test is not in")
		s.Sh(talkTo("db.test", 6379)).Fails().Says("refused")
		why("db.test:6379", "clawagent allow "+s.ID+" --egress db.test:6379")
		w.Run("clawagent", "allow", s.ID, "--egress", "db.test:6379").OK()
		s.Sh(talkTo("192.0.2.2", 6379)).OK().Prints("hello you\n")

		s.Sh(talkTo("any.test", 7000)).Fails()
		why("add any.test:7000 to egress")
		w.Eventually("the port opens", func() bool { return s.Sh(talkTo("any.test", 7000)).Stdout == "hello you\n" })

		for _, port := range []int{443, 9000} {
			s.Sh(talkTo("203.0.113.7", port)).Fails().Says("refused")
			why(fmt.Sprintf("203.0.113.7:%d is a literal address", port), "--port")
		}
		w.Run("clawagent", "why").Omits("nothing listens")
		s.Sh(talkTo("127.0.0.1", 443)).Fails().Says("refused")

		s.Sh(`python3 -c 'from socket import *; socket(type=SOCK_DGRAM).sendto(b"x", ("203.0.113.7", 123))'`).Fails().Says("unreachable")
		why("UDP")
		s.Sh(`ping -c 1 203.0.113.7`).Fails()
		why("ping", "curl")
		if strings.Contains(s.Sh("command -v docker").Stdout, "/clawagent/") {
			s.Sh(`docker ps`).Fails()
			why("Docker's socket")
		} else {
			t.Error("docker is not wrapped")
		}
	})
}

func TestWhyOutlastsTheSession(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config("profiles: {default: {unlisted_hosts: ask}}")
	w.Inside(bare + "curl -fsS https://new.test/").Fails()
	w.Run("clawagent", "why").OK().Says("new.test is not among", "--egress new.test")
}
