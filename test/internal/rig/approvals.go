package rig

import (
	"encoding/json"
	"slices"
	"strings"

	"clawagent/proto"
)

// Waiting returns the requests that await a person and show a text.
func (w *World) Waiting(text string) []proto.Approval {
	w.T.Helper()
	var all []proto.Approval
	must(w.T, json.Unmarshal([]byte(w.Run("clawagent", "approvals", "--json").OK().Stdout), &all))
	return slices.DeleteFunc(all, func(a proto.Approval) bool { return !strings.Contains(a.Summary, text) })
}

// Approve says yes to the one request that shows a text.
func (w *World) Approve(text string, flags ...string) {
	w.T.Helper()
	found := w.Waiting(text)
	if len(found) != 1 {
		w.T.Fatalf("%d requests show %q, of %+v", len(found), text, w.Waiting(""))
	}
	w.Run(append([]string{"clawagent", "approve", found[0].ID}, flags...)...).OK()
}

// LoggedOps checks that the audit log has each "DECISION OPERATION".
func (w *World) LoggedOps(wanted ...string) {
	w.T.Helper()
	var all []string
	for _, r := range w.Records() {
		for _, op := range r.Ops {
			all = append(all, r.Decision+" "+op)
		}
	}
	for _, want := range wanted {
		if !slices.Contains(all, want) {
			w.T.Errorf("the log lacks %q; it has %q", want, all)
		}
	}
}

// Lacks checks that no secret is in a session's environment, in any file that it can write, or in the audit log.
func (s *Session) Lacks(secrets ...string) {
	s.world.T.Helper()
	const search = `cat /proc/[0-9]*/environ; find . ~ /tmp /run -type f -size -2048k -exec cat {} + 2>/dev/null; true`
	inside := s.Sh(search).Stdout
	logged := s.world.Run("clawagent", "log", "--json").OK().Stdout
	for _, secret := range secrets {
		if strings.Contains(inside, secret) || strings.Contains(logged, secret) {
			s.world.T.Errorf("%q is in the sandbox or the log", secret)
		}
	}
}
