package rules_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"clawagent/proto"
	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const credential = `credentials: {token: {source: "file:~/secrets/token"}}` + "\n"

// waiting returns the requests that await a person and show a text.
func waiting(w *rig.World, text string) []proto.Approval {
	w.T.Helper()
	var all []proto.Approval
	if err := json.Unmarshal([]byte(w.Run("clawagent", "approvals", "--json").OK().Stdout), &all); err != nil {
		w.T.Fatal(err)
	}
	return slices.DeleteFunc(all, func(a proto.Approval) bool { return !strings.Contains(a.Summary, text) })
}

// approve says yes to the one request that shows a text.
func approve(w *rig.World, text string, flags ...string) {
	w.T.Helper()
	found := waiting(w, text)
	if len(found) != 1 {
		w.T.Fatalf("%d requests show %q, of %+v", len(found), text, waiting(w, ""))
	}
	w.Run(append([]string{"clawagent", "approve", found[0].ID}, flags...)...).OK()
}

// logged checks that the audit log has each "DECISION OPERATION".
func logged(w *rig.World, wanted ...string) {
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
