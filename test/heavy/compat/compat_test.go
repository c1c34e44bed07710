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
	released = "64b47352c39080eaaf4fc2ab9f26a381ab2a016f"
	apidiff  = "golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f"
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

func TestEveryImportablePackageIsCompatible(t *testing.T) {
	old := checkOutRelease(t)
	sh(t, old, "find . -name '*_test.go' -delete") // nobody can import a folder that has only tests
	sh(t, old, "GOBIN=$PWD go install "+apidiff+"; ./apidiff -m -w api clawagent")
	if changes := sh(t, source, old+"/apidiff -m -incompatible "+old+"/api clawagent"); changes != "" {
		t.Errorf("these break programs written against the release:\n%s", changes)
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// The release's own programs write a store, a log, a CA, a run and a live session. Ours then take over.
func TestAnUpgradeKeepsAllThatWasStored(t *testing.T) {
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(rw, r.Header.Get("Authorization") == "Bearer "+rig.Secret)
	})
	hooks := freeAddress(t)
	w.Config(`
credentials: {token: {source: 'store:token'}}
tools: {run: {binary: /bin/sh, env: {TOKEN: token}}}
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
	w.Eventually("the session is back", func() bool { return s.Sh("claw-shim whoami").Status == 0 })
	s.Sh(work).OK().Prints("true\n[REDACTED]\n")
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
	w.Run("clawagent", "revoke", s.ID).OK()
	s.Sh("run -c true").Exits(125).Says("revoked")
}
