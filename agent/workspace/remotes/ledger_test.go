package remotes

import (
	"os/exec"
	"slices"
	"testing"

	"clawagent/sandbox/worker"
)

func TestMain(m *testing.M) {
	worker.ServeIfInvoked()
	m.Run()
}

func TestOnlyARemoteAddedBetweenSessionsIsTrusted(t *testing.T) {
	dir := t.TempDir()
	add := func(name string) {
		t.Helper()
		script := "git init -q && git remote add " + name + " git@forge.test:acme/" + name + ".git"
		if output, err := exec.Command("sh", "-c", "cd "+dir+" && "+script).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	path := t.TempDir() + "/remotes.json"
	open := func() *Ledger { return Open(path, func(err error) { t.Error(err) }) }
	add("first")
	ledger := open()
	ledger.Begin(Session{ID: "a", Workspace: dir, Writes: []string{dir}})
	add("planted")
	ledger.End("a")
	add("second")

	ledger = open()
	ledger.Begin(Session{ID: "b", Workspace: dir, Writes: []string{dir}})
	trusted, pending := ledger.At("b", "api.forge.test")
	if !slices.Equal(trusted, []string{"acme/first", "acme/second"}) || !slices.Equal(pending, []string{"acme/planted"}) {
		t.Fatalf("trusted %v, pending %v", trusted, pending)
	}
	ledger.Trust("b", "forge.test", "acme/planted")
	if trusted, pending = ledger.At("b", "forge.test"); len(trusted) != 3 || pending != nil {
		t.Errorf("trusted %v, pending %v", trusted, pending)
	}
}
