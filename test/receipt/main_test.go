// Package receipt_test tries what a user reads and takes back after a session.
package receipt_test

import (
	"encoding/json"
	"testing"

	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const profile = `profiles:
  default:
    home: private
    inherit: [git]
    snapshot: true
    hold: true
`

const commit = "git commit -qm work --allow-empty"

// project returns a world whose workspace is a repository with one commit.
func project(t *testing.T) *rig.World {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Config(profile)
	w.Write("~/.gitconfig", "[user]\nname = Home\nemail = home@example.com\n")
	w.Sh(`rm probe; git init -q -b main; echo one >tracked; git add -A; ` + commit).OK()
	return w
}

type report struct {
	Session    string
	Command    []string
	ExitStatus *int `json:"exit_status"`
	Files      []struct{ Path, Change string }
	Held       []struct{ Path, Key string }

	Hosts, Tools, Credentials, Pushes, Writes, Refused []string
}

func reportOf(w *rig.World, session ...string) (r report) {
	w.T.Helper()
	text := w.Run(append([]string{"clawagent", "report", "--json"}, session...)...).OK().Omits("null,\n  \"hosts").Stdout
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		w.T.Fatal(err)
	}
	return r
}

// accept answers yes to `clawagent accept`, once it has shown a text.
func accept(w *rig.World, shown string) {
	w.T.Helper()
	terminal := w.Terminal("clawagent", "accept")
	terminal.Await(shown)
	terminal.Await("[y/N]")
	terminal.Type("y\r", "put back")
	terminal.Wait().OK()
}
