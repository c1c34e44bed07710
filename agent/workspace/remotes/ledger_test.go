package remotes

import (
	"os/exec"
	"path/filepath"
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

func TestWhichRemotesALaterSessionTrusts(t *testing.T) {
	const add = "git config -f .git/config remote.b.url git@forge.test:acme/b"
	for name, c := range map[string]struct {
		during, after, next string
		trusted             int
	}{
		"the user's":          {"", add, "", 2},
		"behind commondir":    {"cp -r .git x; echo ../x >.git/commondir; " + add, "rm .git/commondir", "", 1},
		"carried out":         {"", add + "; git config remote.b.clawagent a", "", 1},
		"the user's worktree": {"", "git worktree add -q ../tree; " + add, "/../tree", 2},
		"a session's pointer": {"git worktree add -q ../tree; mkdir x; cp ../tree/.git x", "", "/x", 0},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir() + "/main"
			sh := func(script string) {
				t.Helper()
				if output, err := exec.Command("sh", "-ec", "mkdir -p "+dir+"; cd "+dir+"\n"+script).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
			}
			sh("git init -q; git remote add a git@forge.test:acme/a; git -c user.name=A -c user.email=a@b commit -qm a --allow-empty")
			ledger := Open(t.TempDir()+"/remotes.json", func(err error) { t.Error(err) })
			ledger.Begin(Session{ID: "a", Workspace: dir, Writes: []string{dir}})
			sh(c.during)
			ledger.End("a")
			sh(c.after)
			ledger.Begin(Session{ID: "b", Workspace: filepath.Clean(dir + c.next)})
			if trusted, pending := ledger.At("b", "forge.test"); len(trusted) != c.trusted {
				t.Errorf("trusted %v, pending %v", trusted, pending)
			}
		})
	}
}
