package home_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

func TestTheRestOfTheHomeIsOutOfSight(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		files := []string{"~/.pgpass", "~/.docker/config.json", "~/other/.env", "~/.config/gh/config.yml", "~/.bash_aliases"}
		for _, path := range files {
			w.Write(path, marker)
		}
		other := w.Terminal("sh", "-c", "tty; read line")
		other.Await("/dev/pts/")
		r := inside(w, "", run, `grep -rs `+marker+` ~ /tmp $XDG_RUNTIME_DIR || true
			ls /dev/pts; touch $XDG_RUNTIME_DIR/mine ~/.bash_aliases; echo changed >~/.git-credentials
			cat /sys/devices/system/cpu/online >/dev/null`)
		r.OK().Prints("ptmx\n").Omits("warning")
		w.Sh(`cat ~/.bash_aliases; ! test -e ~/.git-credentials`).OK().Prints(marker)
		inside(w, "", run, `cat ~/.git-credentials`).OK().Prints("changed\n") // its own home lasts
	})
}

func TestADeviceUnderWrite(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(profile + "    write: [/dev/full]\n")
		inside(w, "", run, `head -c 3 /dev/full | wc -c`).OK().Prints("3\n")
	})
}

func TestKeysComeFromTheTerminalWhenStdinIsAPipe(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		terminal := w.Terminal("sh", "-c", `echo piped | `+run+`sh -c 'cat; read key </dev/tty; echo got-$key'`)
		terminal.Await("piped")
		terminal.Type("x\r", "got-x")

		single := w.Terminal("sh", "-c", `echo | `+run+`bash -c 'read -rn1 -p key: key </dev/tty; echo got-$key'; stty -a`)
		single.Await("key:")
		single.Type("y", "got-y")
		single.Await(" icanon ")

		// A password that an earlier program of the pipeline asks for stays out.
		hidden := w.Terminal("sh", "-c", `stty -echo; { until [ -e typed ]; do sleep 0.05; done; read key </dev/tty; echo outside-$key >&2; } | `+
			run+`bash -c 'echo ready; read -t1 key </dev/tty; echo "inside-$key."; touch typed; cat'`)
		hidden.Await("ready")
		hidden.Type("secret\r", "outside-secret")
		hidden.Await("inside-.")
	})
}

func TestHideTakesGlobsInTheWorkspace(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(rig.Shell + profile + "    tools: [run]\n    read: [~/work]\n    hide: [.env, '**/*.pem', '~/work/*/.env']\n")
		for _, path := range []string{".env", "a/b/key.pem", "top.pem", "~/work/other/.env"} {
			w.Write(path, marker)
		}
		w.Write("a/kept", "kept")
		w.Sh(`rm probe; git init -q`).OK()
		const look = `cat .env a/b/key.pem top.pem ~/work/other/.env a/kept 2>/dev/null || true`
		inside(w, "", run, look+"; run -c '"+look+"'; git add -A; git ls-files").OK().Prints("keptkepta/kept\n")
		w.Sh(`git add .env`).OK()
		inside(w, "", run, "true").OK().Says("git tracks", ".env", "history")
	})
}

func TestHideThatCouldMatchNothingIsRefused(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for pattern, cure := range map[string]string{"a[": "close each [", "$HOME/x": "start it with", "*.{a,b}": "list each"} {
		w.Config(profile + "    hide: ['" + pattern + "']\n")
		w.Run("clawagent", "check").Fails().Says("config.yaml:5", cure)
	}
}

func TestAJailSeesNoMoreThanTheSandbox(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(rig.Shell + "profiles: {default: {tools: [run], read: [~/notes]}}\n")
	w.Write("~/notes/a", marker)
	w.Write("private/a", marker)
	w.Write("~/.pgpass", marker)
	const line = `claw-run -- bwrap --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib ` +
		`--symlink usr/lib64 /lib64 --dev /dev --bind ~/project ~/project --tmpfs ~/project/private `
	w.Sh(line+`run -c 'ls; cat ~/notes/a private/a'`).Fails().Says("probe").Omits(marker, "your logins")
	w.Sh(line + `--ro-bind ~/.pgpass /login true`).OK().Says("reach your logins in ~/.pgpass")
}

func TestDoctorTriesRealWork(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail", "git")
	w := rig.New(t)
	w.Write("~/.gitconfig", "[user]\nname = Home\nemail = home@example.com\n")
	w.Write("~/.pgpass", marker)
	w.Write("~/.npmrc", "registry=https://npm.example/\n//npm.example/:_authToken="+marker+"\n")
	w.Write("~/.local/bin/ruby", "#!/bin/sh\n")
	w.Config("profiles: {default: {home: shared, inherit: []}}\n")
	w.Run("clawagent", "doctor").Exits(1).
		Says("git cannot commit", "~/.local/bin/ruby is on PATH", "can read your login in "+w.Path("~/.pgpass"), "home: shared")
	w.Config(profile)
	w.Run("clawagent", "doctor").OK().Omits("git cannot", "ruby", "your login")

	w.Write("~/old/firejail", "#!/bin/sh\necho firejail version 0.9.66; exit 1\n")
	const cure = "install firejail 0.9.72 or later"
	w.Run("clawagent", "doctor", "--", w.Path("~/old/firejail")).Exits(1).Says(cure)
	w.Run("claw-run", "--", w.Path("~/old/firejail"), "true").Exits(125).Says(cure)
}
