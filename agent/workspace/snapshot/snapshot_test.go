package snapshot

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=/usr/bin:/bin", "EMAIL=user@example.com", "GIT_AUTHOR_NAME=User", "GIT_COMMITTER_NAME=User", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// session takes a snapshot, runs a script, and returns its changes.
func session(t *testing.T, s Store, dir, script string) Changes {
	t.Helper()
	if _, err := s.Take("session", dir, new(Progress)); err != nil {
		t.Fatal(err)
	}
	sh(t, dir, script)
	changes, err := s.Finish("session", dir)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func undo(s Store, session, id, dir string, force bool) (Plan, error) {
	plan, err := s.Plan(session, dir, nil, force)
	if err != nil {
		return plan, err
	}
	return plan, s.Undo(id, dir, plan)
}

func listed(changes Changes) (lines []string) {
	for _, c := range changes.Listed() {
		lines = append(lines, c.Kind()+" "+c.Shown())
	}
	return lines
}

func TestUndoTakesBackASessionButNotLaterWork(t *testing.T) {
	s, dir := Store{Dir: t.TempDir()}, t.TempDir()
	sh(t, dir, "mkdir src; echo one >src/a; echo two >b; echo three >c; ln -s b link")
	changes := session(t, s, dir, "rm -r src; echo theirs >b; echo theirs >c; ln -sf c link; touch new")
	if got, want := listed(changes), []string{"changed b", "changed c", "changed link", "added new", "deleted src/a"}; !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
	if diff := s.Diff(changes[0]); !strings.Contains(diff, "-two\n+theirs\n") {
		t.Errorf("got %q", diff)
	}
	sh(t, dir, "echo mine >c")
	if plan, err := undo(s, "session", "undo", dir, false); err != nil || plan.Steps[1].Err != changedSince {
		t.Fatalf("got %+v, %v", plan, err)
	}
	if got := sh(t, dir, "cat src/a link c; ls"); got != "one\ntwo\nmine\nb\nc\nlink\nsrc\n" {
		t.Errorf("got %q", got)
	}
}

func TestWhatIsHiddenOrIgnoredAndLargeIsNotCopied(t *testing.T) {
	dir := t.TempDir()
	s := Store{Dir: t.TempDir(), Hidden: []string{dir + "/.env"}, GlobalIgnore: "*.iso\n"}
	sh(t, dir, "echo made-up-secret >.env; head -c 2M /dev/zero >big.iso; echo kept >file")
	changes := session(t, s, dir, "echo another >.env")
	if copies := sh(t, s.Dir, "cat blobs/*"); len(changes) > 0 || copies != "kept\n" {
		t.Errorf("changed %v, and copied %.40q", listed(changes), copies)
	}
}
