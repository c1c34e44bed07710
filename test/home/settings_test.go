package home_test

import (
	"regexp"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestTheTerminalsDescriptionFollows(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "tic", "tput")
		w.Config("profiles: {default: {inherit: []}}\n")
		w.Write("mine.ti", "mine|a terminal,\n\tcolors#77,\n")
		w.Sh(`tic -o ~/.terminfo mine.ti; sed -i s/77/78/ mine.ti; tic -o ~/kitty mine.ti`).OK()
		inside(w, "export TERM=mine", run, "tput colors").OK().Prints("77\n")
		inside(w, "export TERM=mine TERMINFO=~/kitty", run, "tput colors").OK().Prints("78\n")

		w.Sh(`ln -s ~/secrets/token ~/.terminfo/m/mislead`).OK()
		inside(w, "export TERM=mislead", run, "cat $TERMINFO/m/mislead ~/.terminfo/m/mislead").Fails().Omits(rig.Secret)
	})
}

func TestJujutsuGetsTheIdentityAndNoProgram(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Write("~/.config/jj/config.toml", "user.name = 'Ada'\nui.pager = '"+marker+"'\n[signing]\nkey = '"+marker+"'\n")
		w.Write("~/.config/jj/conf.d/work.toml",
			"[[--scope]]\n--when.repositories = ['~/project']\nuser.email = 'ada@work.example'\naliases.x = ['"+marker+"']\n")
		inside(w, "", run, `cat ~/.config/jj/config.toml ~/.config/jj/conf.d/*`).OK().
			Says("Ada", "~/project", "ada@work.example").Omits(marker)
	})
}

func TestAGlobalPackageGoesBesideTheUsersOwn(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "npm")
		for _, name := range []string{"mine", "added"} {
			w.Write(name+"/package.json", `{"name": "`+name+`", "version": "1.0.0", "bin": "run"}`)
			w.Write(name+"/run", "#!/bin/sh\necho "+name+"\n")
		}
		const user = "export npm_config_prefix=~/.npm-global PATH=~/.npm-global/bin:$PATH"
		w.Sh(user + `; cp -r mine ~/mine; npm install -sg --offline --install-links ~/mine`).OK()
		inside(w, user, run, `npm install -sg --offline ./added; mine; added`).OK().Prints("mine\nadded\n")
		w.Sh(user + "; added").Exits(127)
	})
}

// claude keeps a conversation, and prints how to resume it, as Claude Code does.
const claude = `#!/bin/sh
id=0e8de7ac-9aa1-4a68-b11c-a2186b245a0d dir=~/.claude/projects/$(pwd | tr -c 'a-zA-Z0-9\n' -)
grep -q claw-shim "$2" || exit
[ "$3 $4" != "--resume $id" ] || exec cat "$dir/$id.jsonl"
mkdir -p "$dir"; echo resumed >"$dir/$id.jsonl"; echo "its own: claude $1 $2 --resume $id"
`

func TestThePrintedCommandResumesClaudeCode(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Write("~/.local/bin/claude", claude)
		w.Run("clawagent", "init", "--no-systemd", "--agent", "claude").OK()
		screen := w.Terminal("sh", "-c", run+"claude 'a prompt'; echo ended")
		screen.Await("ended")
		printed := func(label string) string {
			return strings.TrimPrefix(regexp.MustCompile(label+`[^\r\n]*`).FindString(screen.Out.String()), label)
		}
		w.Sh(printed("from here, run: ")).OK().Prints("resumed\n")
		w.Sh(run + printed("its own: ")).OK().Prints("resumed\n")
	})
}
