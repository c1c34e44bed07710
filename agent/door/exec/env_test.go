package exec

import (
	"os"
	"slices"
	"testing"

	"clawagent/agent/config"
	"clawagent/proto"
)

func TestAToolGetsOnlyTheVariablesThatItsConfigAccepts(t *testing.T) {
	t.Setenv("HOME", "/home/dev")
	t.Setenv("USER", "dev")
	c := &call{
		tool: config.Tool{
			Binary:     "/opt/t/t",
			Env:        map[string]config.Template{"TOKEN": "token"},
			ForcedEnv:  map[string]string{"MODE": "safe"},
			RequestEnv: []string{"WANTED", "MODE"},
		},
		request: proto.Exec{Env: []string{"WANTED=1", "OTHER=1", "MODE=wild", "HOME=/tmp", "LANG=C", "LC_ALL=/tmp/x"}},
	}
	want := []string{
		"HOME=/home/dev", "LANG=C", "MODE=safe", "PATH=/opt/t:/usr/local/bin:/usr/bin:/bin",
		"TERM=dumb", "TOKEN=value", "USER=dev", "WANTED=1",
	}
	if got := words(c.environment(map[string]string{"token": "value"})); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAPersonSeesTheVariablesThatTheCallerChose(t *testing.T) {
	c := &call{
		tool:    config.Tool{RequestEnv: []string{"REPO"}},
		request: proto.Exec{Tool: "gh", Args: []string{"pr", "merge"}, Env: []string{"REPO=other", "LANG=C"}},
	}
	if got := c.exact(); got != "REPO=other gh pr merge" {
		t.Errorf("got %q", got)
	}
}

func TestAPinnedCopyDoesNotChangeWithItsFile(t *testing.T) {
	path := t.TempDir() + "/tool"
	var p pins
	open := func(content string) (*os.File, string) {
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
		f, sum, err := p.open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Close() })
		return f, sum
	}
	first, before := open("first")
	_, after := open("the second")
	if sum, _ := Hash(first); sum != before || after == before {
		t.Errorf("the copy went from %s to %s, and the file to %s", before, sum, after)
	}
}
