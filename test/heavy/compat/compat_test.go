//go:build heavy

// Package compat_test holds this source against the last release, which it takes from git's history.
package compat_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const (
	released = "0216166688135b125f9eb739a08e90b2286f51da"
	source   = "../../.."
)

func TestMain(m *testing.M) { rig.Main(m) }

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return string(output)
}

func checkOutRelease(t *testing.T) string {
	dir := t.TempDir()
	sh(t, source, "git archive "+released+" | tar -x -C "+dir)
	return dir
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// The release's own programs write a store, a log, a CA, a run and a receipt. Ours then take over.
func TestAnUpgradeKeepsAllThatWasStored(t *testing.T) {
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(rw, r.Header.Get("Authorization") == "Bearer "+rig.Secret)
	})
	hooks := freeAddress(t)
	w.Config(`
credentials: {token: {source: 'store:token'}}
tools: {run: {binary: /bin/sh, env: {TOKEN: token}}}
profiles: {default: {tools: [run], routes: [api.test], snapshot: true, hold: true}}
webhook: {listen: '` + hooks + `', token: token, agents: {say: {command: [echo, from the release]}}}
` + u.Config("api.test") + `  routes: [{host: api.test, inject: {header: Authorization, value: 'Bearer {{token}}'}}]`)
	w.Sh("mkdir ~/new && mv ~/.local/bin/claw* ~/new").OK()
	sh(t, checkOutRelease(t), "go build -o "+w.Bin+"/ ./cmd/...")

	w.Sh("clawagent secret set token <~/secrets/token").OK()
	s := w.Open()
	const work = `curl -sS https://api.test; run -c 'echo $TOKEN'`
	s.Sh(work).OK().Prints("true\n[REDACTED]\n")
	curl := `curl -sS -H "Authorization: Bearer $(cat ~/secrets/token)" http://` + hooks
	var run struct {
		RunID string
	}
	reply := w.Sh(curl + "/say -d hello").OK().Stdout
	if err := json.Unmarshal([]byte(reply), &run); err != nil {
		t.Fatal(reply, err)
	}
	finished := func() bool { return strings.Contains(w.Sh(curl+"/runs/"+run.RunID).Stdout, "from the release") }
	w.Eventually("the run has finished", finished)
	const caFile = "~/.local/share/clawagent/ca/ca.crt"
	ca := w.Read(caFile)
	records := w.Records()

	w.Sh("clawagent stop && mv ~/new/* ~/.local/bin && clawagent serve --detach").OK()
	s.Await("another release of clawagent; its receipt is kept, so exit and start it again")
	s.Sh("run -c true").Exits(125)
	s.Sh("echo theirs >notes").OK()
	_ = s.In.Close()
	s.Wait()
	w.Run("clawagent", "report", s.ID).OK().Says("api.test", "added   notes")
	w.Run("clawagent", "undo", s.ID).OK().Says("removed notes")
	w.Inside(work).OK().Prints("true\n[REDACTED]\n")
	w.Run("clawagent", "verify").OK()
	if !finished() || ca == "" || w.Read(caFile) != ca {
		t.Error("the run or the CA was lost")
	}
	for i, r := range w.Records()[:len(records)] {
		if r.Seq != records[i].Seq || r.Subject() != records[i].Subject() {
			t.Errorf("record %d is now %+v", records[i].Seq, r)
		}
	}
}
