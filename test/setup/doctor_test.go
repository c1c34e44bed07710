package setup_test

import (
	"encoding/json"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

type report struct {
	rig.Result
	t        testing.TB
	findings []struct{ Level, Subject, Message, Cure string }
}

// doctor also checks what holds for every run: each problem has a cure, and the status tells of failures.
func doctor(w *rig.World, args ...string) report {
	w.T.Helper()
	r := report{Result: w.Run(append([]string{"clawagent", "doctor", "--json"}, args...)...).Omits(rig.Secret), t: w.T}
	if err := json.Unmarshal([]byte(r.Stdout), &r.findings); err != nil {
		w.T.Fatal(err, r.Stderr)
	}
	status := 0
	for _, f := range r.findings {
		if f.Cure == "" && (f.Level == "failure" || f.Level == "warning") {
			w.T.Errorf("no cure for %+v", f)
		} else if f.Level == "failure" {
			status = 1
		}
	}
	r.Exits(status)
	return r
}

// want returns a finding's cure.
func (r report) want(level, subject, message string) string {
	r.t.Helper()
	for _, f := range r.findings {
		if f.Level == level && f.Subject == subject && strings.Contains(f.Message, message) {
			return f.Cure
		}
	}
	r.t.Fatalf("no %s of %s says %q in\n%s", level, subject, message, r.Stdout)
	return ""
}

func TestDoctorsCuresWork(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail")
	w := rig.New(t)
	doctor(w).want("warning", "config", "does not exist")
	w.Config(rig.Shell + "profiles:\n  default:\n    home: shared\n    tools: [run]\n")
	w.Sh(`clawagent init --agent claude && sed -i 's|/[^"]*/claw-shim|/gone/claw-shim|' ~/.claude/settings.json &&
		chmod 666 ` + configFile + ` && chmod 644 ~/secrets/token && sed -i '/write:/d' ` + configFile).OK()

	r := doctor(w)
	r.want("warning", "tool run", "holds the real token")
	r.want("failure", "credential token", "open to other users")
	r.want("note", "bus", "approvals need a terminal")
	for _, cure := range []string{
		r.want("failure", "file modes", "config.yaml"),
		r.want("failure", "file modes", "secrets/token"),
		strings.Trim(r.want("failure", "hooks claude", "/gone/claw-shim"), "run `"),
		r.want("warning", "sandbox default", "without its hooks"),
	} {
		w.Sh(cure).OK()
	}
	r = doctor(w)
	r.OK().Omits("without its hooks")
	for _, subject := range []string{"sandbox default", "sandbox firejail", "user namespaces", "credential token", "tool run"} {
		r.want("ok", subject, "")
	}

	w.Write("~/other.yaml", "")
	doctor(w, "--config", w.Path("~/other.yaml")).want("failure", "daemon", "another config")
	w.Config("tools:\n  a: {binery: /bin/sh}\n")
	doctor(w).want("failure", "config", "config.yaml:2")
}

func TestDoctorFindsABusInTheSandbox(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail", "dbus-daemon")
	w := rig.New(t)
	w.Config(rig.Shell)
	w.SessionBus()
	doctor(w, "--", "firejail", "--no-such-option").want("failure", "sandbox firejail", "could not start")

	w.SharedHome = true
	w.Config(rig.Shell)
	// No variable names this one, so claw-run cannot know to hide it.
	w.Mkdir("~/.cache")
	w.Service("dbus-daemon", "--session", "--nofork", "--print-address", "--address=unix:path="+w.Path("~/.cache/bus")).Await("unix:")
	r := doctor(w)
	r.want("ok", "sandbox default", "")
	r.want("failure", "sandbox firejail", "can reach the bus "+w.Path("~/.cache/bus"))
	w.Config(rig.Shell + "profiles: {default: {tools: [run], hide: [~/.cache/bus]}}\n")
	doctor(w, "--", "firejail").OK()
}

func TestDoctorTriesBubblewrapFromTheDaemon(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/broken/bwrap", "#!/bin/sh\necho 'bwrap: no permission to create a namespace' >&2; exit 1\n")
	w.Sh(`PATH=~/broken:$PATH clawagent serve --detach`).OK()
	doctor(w).want("failure", "user namespaces", "no permission")
}
