package guard

import (
	"errors"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnAgentsWholeFolderIsHiddenButNoProjects(t *testing.T) {
	tmp := t.TempDir()
	if err := errors.Join(
		os.Mkdir(tmp+"/ssh-login", 0o700),
		unix.Mknod(tmp+"/ssh-login/agent.1", unix.S_IFSOCK|0o600, 0),
		os.Mkdir(tmp+"/ssh-project", 0o700),
		os.WriteFile(tmp+"/ssh-project/agent.go", nil, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if got := agentFolders(tmp); !slices.Equal(got, []string{tmp + "/ssh-login"}) {
		t.Errorf("got %q", got)
	}
}
