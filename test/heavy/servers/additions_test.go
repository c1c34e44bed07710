//go:build heavy

package servers_test

import (
	"os/exec"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// Each manager has a tool of the user's, called mine, when a session installs another. NAME stands for either.
func TestEachManagerInstallsAGlobalTool(t *testing.T) {
	const (
		wheel = `uv init -q --package --python /usr/bin/python3 NAME; uv build -q --offline --wheel NAME -o .`
		node  = `mkdir NAME; printf '#!/bin/sh\necho Hello from NAME\n' >NAME/run; chmod +x NAME/run
			echo '{"name": "NAME", "version": "1.0.0", "bin": {"NAME": "run"}}' >NAME/package.json; tar czf NAME.tgz NAME`
		gem = `mkdir -p NAME/bin; cd NAME; echo 'puts "Hello from NAME"' >bin/NAME
			echo 'Gem::Specification.new("NAME", "1") { |s| s.summary = s.author = "a"; s.executables = ["NAME"] }' >a.gemspec
			gem build -q a.gemspec -o ../NAME.gem; cd ..`
		crate  = `cargo new -q --vcs none NAME; echo 'fn main() { println!("Hello from NAME") }' >NAME/src/main.rs`
		module = `mkdir NAME; echo module NAME >NAME/go.mod; echo 'package main; func main() { println("Hello from NAME") }' >NAME/a.go`
	)
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	goBin := strings.TrimSpace(string(goRoot)) + "/bin"
	for name, c := range map[string]struct{ variables, make, install string }{
		"pip":   {"", wheel, `python3 -m pip install -q --user --break-system-packages --no-index NAME-*.whl`},
		"pipx":  {"", wheel, `PIP_NO_INDEX=1 pipx install ./NAME-*.whl`},
		"gem":   {"GEM_HOME=~/gems PATH=~/gems/bin:$PATH", gem, `gem install -q --local NAME.gem`},
		"cargo": {"PATH=~/.cargo/bin:$PATH", crate, `cargo install -q --offline --path NAME`},
		"go":    {"PATH=~/go/bin:" + goBin + ":$PATH", module, `go -C NAME install`},
		"pnpm":  {"PNPM_HOME=~/.local/share/pnpm PATH=~/.local/share/pnpm:$PATH", node, `pnpm add -g --offline $PWD/NAME.tgz`},
		"bun":   {"BUN_INSTALL=~/.bun PATH=~/.bun/bin:$PATH", node, `bun add -g $PWD/NAME.tgz`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "toolchains/bin/uv", "managers/node_modules/.bin/pnpm")
			rig.Need(t, "firejail", "pip3", "pipx", "gem", "cargo")
			user := "set -e; export PATH " + c.variables + "\n"
			named := func(script, name string) string { return strings.ReplaceAll(script, "NAME", name) + "\n" }
			w.Sh(user + named(c.make, "mine") + named(c.install, "mine")).OK()
			for i, tool := range []string{"first", "second"} {
				w.Sh(user+named(c.make, tool)+launchers[i]+"sh -ec '"+named(c.install, tool)+"mine; "+tool+"'").OK().
					Says("Hello from mine", "Hello from "+tool)
				w.Sh(user + tool).Exits(127)
			}
		})
	}
}
