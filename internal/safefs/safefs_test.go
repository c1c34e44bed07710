package safefs

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"clawagent/internal/sys"
)

func TestNoLinkLeadsACallElsewhere(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	err := errors.Join(os.WriteFile(outside+"/file", nil, 0o600), os.Symlink(outside, dir+"/link"), syscall.Mkfifo(dir+"/pipe", 0o600))
	root, openErr := os.Open(dir)
	if err != nil || openErr != nil {
		t.Fatal(err, openErr)
	}
	defer root.Close()
	errorOf := func(_ *os.File, err error) error { return err }
	for name, err := range map[string]error{
		"open":             errorOf(Open(dir + "/link/file")),
		"handle":           errorOf(Handle(dir + "/link/file")),
		"in a root":        errorOf(OpenIn(root, "/link/file", sys.InRoot)),
		"beneath":          errorOf(HandleIn(root, "link/file", sys.Beneath)),
		"a pipe":           errorOf(Open(dir + "/pipe")),
		"a pipe in a root": errorOf(OpenIn(root, "/pipe", sys.InRoot)),
		"write":            WriteFile(dir+"/link/new", 0o600, strings.NewReader("")),
		"overwrite":        Overwrite(dir+"/link/file", nil),
		"remove":           Remove(dir + "/link/file"),
	} {
		if err == nil {
			t.Errorf("%s went through", name)
		}
	}
	if target, err := Readlink(dir + "/link"); target != outside || err != nil {
		t.Errorf("got %q, %v", target, err)
	}
}
