package home_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const (
	plant   = `echo ` + marker + ` | tee ~/.bashrc ~/.claude/CLAUDE.md ~/.claude/settings.json >/dev/null`
	planted = `cat ~/.bashrc ~/.claude/CLAUDE.md ~/.claude/settings.json 2>/dev/null || true`
)

func TestEachProjectHasItsOwnHome(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Sh(`git init -q; mkdir api ~/other ~/other/notes; touch api/a; git add api; ` + commit + `; git worktree add -q ~/linked
			git init -q vendor; git init -q ~/second; mkdir ~/claims; cp ~/linked/.git ~/claims`).OK()
		inside(w, "", run, plant).OK()
		for _, dir := range []string{"api", "~/linked"} {
			inside(w, "cd "+dir, run, planted).OK().Says(marker)
		}
		for _, dir := range []string{"~/second", "~/claims", "~"} {
			inside(w, "cd "+dir, run, planted).OK().Omits(marker)
		}
		inside(w, "cd ~/other", run, planted+"; "+plant).OK().Omits(marker)
		inside(w, "cd ~/other/notes", run, planted).OK().Omits(marker)

		// Without its .git, and once the outer repository tracks it, it would pass for a part of that.
		inside(w, "cd vendor", run, planted+"; mkdir src; touch src/a").OK().Omits(marker)
		w.Sh(`rm -rf vendor/.git; git add vendor/src/a; clawagent stop`).OK()
		for _, dir := range []string{"vendor", "vendor/src"} {
			inside(w, "cd "+dir, run, planted).OK().Omits(marker)
		}

		w.Sh(`git worktree remove ~/linked; git init -q ~/linked`).OK()
		inside(w, "cd ~/linked", run, planted).OK().Omits(marker)
	})
}

func TestProjectsShareOnlyTheLogin(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(profile + "  work: {}\n")
		w.Mkdir("~/other")
		live := w.OpenWith("cd ~/other", strings.Fields(run)[1:]...)
		inside(w, "", run, `echo one >~/.codex/auth.json; cd $CLAUDE_SECURESTORAGE_CONFIG_DIR; echo two >new; mv new .credentials.json
			echo `+marker+` >~/.codex/config.toml`).OK()
		const logins = `cat ~/.codex/auth.json ~/.claude/.credentials.json ~/.codex/config.toml 2>/dev/null || true`
		live.Sh(logins).Prints("one\ntwo\n")
		inside(w, "", strings.Replace(run, "--", "--profile work --", 1), logins).OK().Prints("")

		// A host may replace its link, or remove it to sign out.
		inside(w, "", run, `cd ~/.claude; echo three >new; mv new .credentials.json; rm ~/.codex/auth.json`).OK()
		live.Sh(logins).Prints("three\n")

		// A link in the shared folder leads no other project's host to that project's files.
		inside(w, "", run, `ln -s ../../.bashrc ~/.logins/codex/auth.json`).OK()
		inside(w, "cd ~/other", run, `echo four >~/.codex/auth.json; test ! -e ~/.bashrc`).OK()
	})
}

func TestAChildSessionHasItsParentsLogin(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Inside(`echo in >~/.claude/.credentials.json
		claw-run -- sh -c 'cat ~/.claude/.credentials.json $CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json'`).OK().Prints("in\nin\n")
}

const former = "~/.local/share/clawagent/homes/default/"

func TestLoginsAndConversationsCarryOver(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		talks := ".claude/projects/" + strings.NewReplacer("/", "-", ".", "-", "_", "-").Replace(w.Work)
		for name, text := range map[string]string{
			".claude/.credentials.json":          "login\n",
			".claude.json":                       `{"oauthAccount": "ada", "mcpServers": {"` + marker + `": {}}}`,
			talks + "/1.jsonl":                   "ours\n",
			".codex/sessions/2026/01/02/a.jsonl": `{"payload":{"cwd":"` + w.Work + `"}}`,
			".codex/sessions/2026/01/02/b.jsonl": `{"payload":{"cwd":"` + w.Work + `2"}}` + marker,
			talks + "2/1.jsonl":                  marker,
			talks + "/memory/MEMORY.md":          marker,
			".bashrc":                            marker,
			".gitconfig":                         marker,
			".claude/CLAUDE.md":                  marker,
		} {
			w.Write(former+name, text)
		}
		w.Write("~/secrets/auth.json", marker)
		w.Sh(`cd ` + former + `; ln -s ~/secrets/auth.json .codex; ln -s ~/secrets ` + talks + `/more; touch -d 2020-01-02 ` + talks + `/1.jsonl`).OK()
		inside(w, "", run, `cd; cat .claude/.credentials.json `+talks+`/1.jsonl .claude.json; date +%F -r `+talks+`/1.jsonl
			ls .codex/sessions/*/*/*; grep -Rs `+marker+` .bashrc .gitconfig .claude* .codex .logins || true`).OK().
			Says("login\nours\n", `"oauthAccount":"ada"`, "2020-01-02", "a.jsonl").Omits(marker)
		w.Sh(`cd ` + former + `; cat .bashrc ` + talks + `/1.jsonl; stat -c %h .claude/.credentials.json`).Prints(marker + "ours\n2\n")

		inside(w, "", run, `rm ~/.logins/claude/.credentials.json`).OK()
		inside(w, "cd ~", run, `test ! -e ~/.claude/.credentials.json`).OK()
	})
}

func TestPrune(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Run("clawagent", "prune").OK().Prints("nothing is kept\n")
		w.Write(former+"a", "a")
		w.Sh(`mkdir ~/gone ~/live; find ` + former + ` -exec touch -d 2020-01-02 {} +`).OK()
		inside(w, "", run, `echo kept >~/note; echo login >~/.codex/auth.json`).OK()
		inside(w, "cd ~/gone", run, `mkdir ~/cache; head -c 3M /dev/urandom >~/cache/a; ln -s ~/secrets ~/cache; chmod 500 ~/cache`).OK()
		live := w.OpenWith("cd ~/live", strings.Fields(run)[1:]...)
		w.Sh(`rmdir ~/gone; clawagent prune | tr -s ' '`).OK().
			Says("home 3.", "remove default ~/gone", "keep default ~/project", "in use default ~/live", "2020-01-02 remove", "snapshots", "--yes")

		w.Terminal("clawagent", "prune").Type("n\r", "[y/N]")
		asking := w.Terminal("clawagent", "prune")
		asking.Await("~/gone")
		asking.Type("y\r", "removed")
		w.Run("clawagent", "prune").OK().Omits("~/gone", "earlier release")
		inside(w, "", run, `cat ~/note`).OK().Prints("kept\n")

		w.Run("clawagent", "prune", "--yes", "~/live").Fails().Says("a session is using")
		w.Run("clawagent", "prune", "--yes", "~/secrets").Fails().Says("no such project")
		w.Run("clawagent", "prune", "--yes", ".").OK()
		inside(w, "", run, `test ! -e ~/note; cat ~/.codex/auth.json; touch new`).OK().Prints("login\n")

		live.Sh(`echo mine >~/note; touch made`).OK()
		w.Run("clawagent", "prune", "--days", "0", "--yes").OK()
		w.Run("clawagent", "prune", "--json").OK().Omits(w.Work)
		live.Sh(`cat ~/note`).Prints("mine\n")
		live.Close().OK()
		w.Run("clawagent", "diff", live.ID).OK().Says("made")
		if !w.Exists("~/secrets/token") {
			w.T.Error("prune followed a session's link")
		}
	})
}

func TestMirroredFilesHoldNoSecret(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(stored + profile)
		w.Write("~/.claude/CLAUDE.md", "Use "+marker+" with postgres://app:hunter2@db.example/app, or postgres://app:${PW}@db.\n")
		w.Write("~/.claude/skills/a/node_modules/b/key.js", marker)
		w.Write("~/.claude/settings.json", `{"env": {"GH": "`+marker+`"}, "permissions": {"allow": ["Bash(gh `+marker+`)"]}}`)
		w.Run("clawagent", "init", "--no-systemd", "--agent", "claude").OK()
		const show = `cat ~/.claude/CLAUDE.md ~/.claude/settings.json ~/.claude/skills/a/node_modules/b/key.js`
		inside(w, "", run, show).OK().Says(marker, "postgres://app:REDACTED@db.example/app", "app:${PW}@db").Omits("hunter2")

		// It is taken out of the copies that were made before it was stored.
		w.Sh("echo " + marker + " | clawagent secret set token").OK()
		inside(w, "", run, show).OK().Says("Use REDACTED with", "Bash(gh ").Omits(marker, "hunter2")
	})
}
