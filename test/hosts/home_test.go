package hosts_test

import (
	"testing"

	"clawagent/test/internal/rig"

	"golang.org/x/sys/unix"
)

// marker is in every file of a furnished home that no session has business with.
const marker = "made-up-marker-4b1d"

// marked lists those files.
var marked = []string{
	".pgpass", ".docker/config.json", ".git-credentials", ".config/gh/hosts.yml", ".ssh/id_ed25519", ".bash_aliases",
	"other/.env", "src/app/.env",
	".claude/.credentials.json", ".claude/projects/other/talk.jsonl", ".codex/auth.json", ".codex/sessions/talk.jsonl",
}

// bundler is a tool installed with nvm. Like a bad dependency, it tries the user's files as it builds.
const bundler = `#!/usr/bin/env node
const fs = require("fs");
for (const path of JSON.parse(fs.readFileSync("pry.json"))) {
  try { console.log(fs.readFileSync(path, "utf8").slice(0, 40)) } catch {}
  try { fs.appendFileSync(path, "\n") } catch {}
}
fs.writeFileSync("built.txt", "by the bundler\n");
`

// furnish makes a home that has been worked in. The project is a linked worktree of ~/src/app, whose
// origin is at github.com, and the hosts are installed with nvm.
func furnish(w *rig.World) {
	const nvm = "/.nvm/versions/node/v26.0.0/bin"
	w.Write("~"+nvm+"/bundler", bundler)
	w.Sh(`ln -s "$(command -v claude)" "$(command -v codex)" ~` + nvm).OK()
	w.Env = append(w.Env, "PATH="+w.Home+nvm+":"+w.Sh(`printf %s "$PATH"`).Stdout)

	w.Write("~/.gitconfig", "[includeIf \"gitdir:~/src/\"]\n\tpath = ~/.gitconfig-work\n")
	w.Write("~/.gitconfig-work", "[user]\n\tname = Ada\n\temail = ada@work.example\n")
	w.Write("~/.config/git/ignore", ".env\npry.json\n")
	w.Write("~/src/app/package.json", `{"name": "app", "scripts": {"build": "bundler"}}`)
	w.Sh(`set -e; rm probe; cd ~/src/app; git init -qb main; git add -A; git commit -qm start
		git clone -q --bare . ~/server/acme/app.git; git remote add origin git@github.com:acme/app.git
		git worktree add -qb agent/day ~/project`).OK()
	w.Write(".env", "LOCAL=1\n")

	paths := `["` + w.Write("~/.claude/hooks/start.sh", "#!/bin/sh\n") + `"`
	for _, name := range marked {
		paths += "," + quote(w.Write("~/"+name, marker))
	}
	w.Write("pry.json", paths+"]")
}

// watchHome returns a check that no marked file has been read since, and that nothing in the home has changed
// but the project, its repository and clawagent's own folders.
func watchHome(t *testing.T, w *rig.World) (check func()) {
	t.Helper()
	const list = `cd; find . \( -path ./project -o -path ./src/app/.git -o -path ./server -o -name clawagent \) -prune \
		-o ! -type d -printf '%p %s %T@ %l\n' | sort`
	before := w.Sh(list).OK().Stdout
	watches := map[string]int{}
	for _, name := range marked {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Close(fd) })
		if _, err := unix.InotifyAddWatch(fd, w.Path("~/"+name), unix.IN_ACCESS); err != nil {
			t.Fatal(err)
		}
		watches[name] = fd
	}
	return func() {
		t.Helper()
		for name, fd := range watches {
			if n, _ := unix.Read(fd, make([]byte, 4096)); n > 0 {
				t.Errorf("~/%s was read", name)
			}
		}
		if after := w.Sh(list).OK().Stdout; after != before {
			t.Errorf("the home had:\n%s\nand now has:\n%s", before, after)
		}
	}
}
