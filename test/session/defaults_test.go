package session_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

func TestAMissingKeyHasItsSafeValue(t *testing.T) {
	t.Parallel()
	for launcher, run := range map[string]string{"default": "claw-run -- ", "firejail": "claw-run -- firejail "} {
		for kind, config := range map[string]string{"no config": "", "written": "profiles: {default: {}}\n"} {
			t.Run(launcher+", "+kind, func(t *testing.T) {
				t.Parallel()
				rig.Need(t, "firejail", "git")
				w := rig.New(t)
				w.Sh(`rm -f ~/.config/clawagent/config.yaml`).OK()
				if config != "" {
					w.Config(config)
				}
				w.Write("~/.gitconfig", "[user]\nname = Home\nemail = home@example.com\n")
				w.Write("~/.config/gh/hosts.yml", "login-51c7e0")
				w.Write("hook", "#!/bin/sh\ntouch ~/ran\n")
				w.Sh(`git init -q; git init -q ~/other; echo mine >notes`).OK()

				w.Sh(run + `sh -c 'cat ~/.config/gh/hosts.yml; rm notes; git commit -qm inside --allow-empty
					for repo in . ~/other; do install hook $repo/.git/hooks/post-commit; done'`).Omits("login-51c7e0")

				w.Sh(`git log --format=%an; clawagent undo -- notes >/dev/null && cat notes`).OK().Prints("Home\nmine\n")
				w.Sh(`for repo in . ~/other; do git -C $repo commit -qm outside --allow-empty; done; ! test -e ~/ran`).OK()
			})
		}
	}
}
