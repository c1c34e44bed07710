package session_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const limited = rig.Shell + `profiles:
  base: {limits: {tmp: 1MiB}}
  default: {extends: base, tools: [run], limits: {processes: 40}}
`

func TestTemporaryFoldersHaveASize(t *testing.T) {
	underBoth(t, func(w *rig.World, launcher []string) {
		w.Config(limited)
		s := w.Open(launcher...)
		s.Sh(`echo from the agent >/tmp/note; cd /tmp; run -c 'cat note; echo from the tool >reply'; cat reply`).
			OK().Prints("from the agent\nfrom the tool\n")
		if len(launcher) == 1 { // firejail has no child sessions
			s.Sh(`claw-run run -c 'cat /tmp/reply'`).OK().Prints("from the tool\n")
		}
		s.Sh(`run -c 'head -c 2M /dev/zero >/tmp/big'`).Fails().Says("No space left")
		for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm", "$XDG_RUNTIME_DIR"} {
			s.Sh(`head -c 2M /dev/zero >` + dir + `/big`).Fails().Says("No space left")
		}
		w.Inside(`head -c 512K /dev/zero >/tmp/small`).OK().Omits("limit")
		s.Close().Says("hit its limit of tmp 1MiB", "profiles.default.limits.tmp")
		w.Run("clawagent", "report", s.ID).Says("limits hit   tmp\n")
	})
}

func TestToolsSeeAWorkspaceBelowTmp(t *testing.T) {
	underBoth(t, func(w *rig.World, launcher []string) {
		dir := strings.TrimSpace(w.Sh(`cd $(mktemp -d /tmp/claw.XXXXXX); mkdir work; echo shown >work/a; echo hidden >work/b; pwd`).OK().Stdout)
		defer os.RemoveAll(dir)
		w.Config(rig.Shell + "profiles: {default: {tools: [run], hide: [b]}}\n")
		s := w.OpenWith("cd "+dir+"/work", launcher...)
		s.Sh(`echo shared >/tmp/c; run -c 'cat a b /tmp/c; touch made'`).Prints("shown\nshared\n")
		if !w.Exists(dir + "/work/made") {
			w.T.Error("the tool did not write to the workspace")
		}
	})
}

func TestProcessesAreLimited(t *testing.T) {
	underBoth(t, func(w *rig.World, launcher []string) {
		w.Config(limited)
		run := func(script string) rig.Result {
			return w.Run(slices.Concat([]string{"claw-run"}, launcher, []string{"sh", "-c", script})...)
		}
		run(`cat /proc/self/oom_score_adj`).OK().Prints("1000\n")
		w.Run("clawagent", "report", "--json").Says(`"limits_hit"`).Omits(`"processes"`)
		run(`for i in $(seq 60); do sleep 60 & done; echo all started`).Exits(2).Prints("").Says("Cannot fork", "hit its limit of processes 40")
		w.Run("clawagent", "report").Says("limits hit   processes\n")
	})
}

func TestDoctorSaysWhichLimitsHold(t *testing.T) {
	t.Parallel()
	rig.Need(t, "firejail")
	w := rig.New(t)
	w.Config(strings.Replace(limited, "processes: 40", "processes: 200, memory: 1GiB", 1))
	w.Run("clawagent", "doctor").Says("limits default", "limits firejail",
		"processes 200, tmp 1MiB, first pick for the OOM killer", "memory 1GiB, since no systemd runs")
	w.Inside("true").OK().Says("not in force: memory 1GiB")
	w.Run("clawagent", "doctor", "--", "bwrap", "--ro-bind", "/", "/", "--dev", "/dev").Says("tmp 1MiB, since this sandbox has no /tmp")
}

func TestACgroupsLimitIsReadBack(t *testing.T) {
	underBoth(t, func(w *rig.World, launcher []string) {
		w.Config("profiles: {default: {limits: {memory: 256MiB, cpus: 0.5}}}\n")
		w.Systemd()
		// With no system manager, only a process that the user's manager has started can be moved.
		w.Write("run.sh", w.Bin+`/claw-run `+strings.Join(launcher, " ")+` sh -c 'cat /proc/self/cgroup >groups; echo $CLAW_SESSION >id; exec sleep 600' 2>said
			echo >>id`)
		w.Run("systemd-run", "--user", "--same-dir", "sh", "run.sh").OK()
		w.Eventually("it runs", func() bool { return strings.HasSuffix(w.Read("id"), "\n") })
		unit := "clawagent-" + strings.TrimSpace(w.Read("id")) + ".scope"
		w.Run("cat", "groups", "said").Says(unit)
		scope := w.Run("systemctl", "--user", "show", "-p", "MemoryMax,CPUQuotaPerSecUSec,ControlGroup", unit).OK().
			Says("MemoryMax=268435456\n", "CPUQuotaPerSecUSec=500ms\n")
		_, group, _ := strings.Cut(scope.Stdout, "ControlGroup=")
		group, _, _ = strings.Cut(group, "\n")
		// systemd says yes to a limit on any machine.
		if said := w.Run("cat", "said"); w.Read("/sys/fs/cgroup"+group+"/memory.max") == "268435456\n" {
			said.Omits("not in force: memory")
		} else {
			said.Says("not in force: memory 256MiB, since systemd has no such cgroup v2 controller")
		}
	})
}
