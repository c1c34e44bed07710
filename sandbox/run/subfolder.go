package run

import (
	_ "embed"
	"fmt"
	"strings"

	"clawagent/internal/gitconfig"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/mount"
	"clawagent/sandbox/stage"
)

//go:embed subfolder.sh
var subfolderScript string

// subfolderGit returns the stand-in for git that a session needs if it can write only part of its work tree.
// It prevents a mistake and guards nothing.
func (p *plan) subfolderGit() []mount.Mount {
	top := p.repository.Top
	git, err := gitconfig.Program()
	if _, brokered := p.grant.Shims["git"]; brokered || err != nil || top == "" || guard.WithinAny(top, p.open()) {
		return nil
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	values := fmt.Sprintf("\ngit=%s top=%s folder=%s\n", quote(git), quote(top), quote(guard.Move(p.grant.Session.Workspace, top, ".")))
	m := mount.Text(mount.PrivateDir+"/"+stage.BinDir+"/git", strings.Replace(subfolderScript, "\n", values, 1))
	m.Mode = 0o555
	return []mount.Mount{m}
}
