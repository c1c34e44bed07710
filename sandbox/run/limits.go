package run

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"clawagent/internal/peer"
	"clawagent/proto"
	"clawagent/sandbox/launcher"
	"clawagent/sandbox/limit"
	"clawagent/sandbox/mount"
)

// limit adds to the spec the limits that a launcher and the stage can set.
func (p *plan) limit() {
	p.limits = limit.WithDefaults(p.grant.Limits)
	p.spec.Setup.MaxTasks = uint64(p.limits.Processes)
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm", "/run/user/" + strconv.Itoa(os.Getuid())} {
		top, _ := mount.Under(p.spec.Mounts, dir)
		for i, m := range p.spec.Mounts {
			if m == top && m.At == dir && m.Kind == mount.Empty {
				p.spec.Mounts[i].Size = p.limits.Tmp
				p.spec.Setup.Sized = append(p.spec.Setup.Sized, dir)
			}
		}
	}
}

// enclose starts to put the stage in a cgroup. The result waits for that, and must be called before the command starts.
func (p *plan) enclose(box *launcher.Sandbox) func() limit.Cgroup {
	if p.Launcher == proto.None || p.grant.Session.Parent != "" { // a child is in its parent's
		return func() limit.Cgroup { return limit.Cgroup{} }
	}
	var cgroup limit.Cgroup
	var done sync.WaitGroup
	pid, err := peer.PIDOf(box.Pidfd)
	if err == nil {
		done.Go(func() { cgroup, err = limit.NewCgroup(p.grant.Session.ID, pid, p.limits) })
	}
	return func() limit.Cgroup {
		done.Wait()
		p.tellLimits(box, cgroup, cmp.Or(err, errors.New("systemd has no such cgroup v2 controller for this user")))
		return cgroup
	}
}

// tellLimits names each limit that the profile sets and that does not hold. For doctor it goes through all of them.
func (p *plan) tellLimits(box *launcher.Sandbox, cgroup limit.Cgroup, noCgroup error) {
	held := cgroup.Enforces(p.limits)
	if box.Ready.MaxTasks > 0 && os.Getuid() != 0 { // root has no such limit
		held = append(held, proto.LimitProcesses)
	}
	if slices.Contains(p.spec.Setup.Sized, "/tmp") {
		held = append(held, proto.LimitTmp)
	}
	var inForce []string
	tell := func(name proto.Limit, wanted bool, cause string) {
		if slices.Contains(held, name) {
			inForce = append(inForce, limit.Describe(p.limits, name))
		} else if wanted {
			warn("%s%s, since %s", proto.LimitNotInForce, limit.Describe(p.limits, name), cause)
		}
	}
	set := p.grant.Limits
	tell(proto.LimitMemory, set.Memory > 0 || p.TellLimits, noCgroup.Error())
	tell(proto.LimitProcesses, set.Processes > 0 || p.TellLimits, noCgroup.Error())
	tell(proto.LimitCPUs, set.CPUs > 0, noCgroup.Error())
	tell(proto.LimitTmp, set.Tmp > 0 || p.TellLimits, "this sandbox has no /tmp of clawagent's making")
	if box.Ready.FirstToKill {
		inForce = append(inForce, "first pick for the OOM killer")
	}
	if p.TellLimits {
		warn("%s%s", proto.LimitsInForce, cmp.Or(strings.Join(inForce, ", "), "none"))
	}
}

func (p *plan) tellHits(hit []proto.Limit) {
	for _, name := range hit {
		if name != proto.LimitCPUs { // which only slows it
			warn("the session hit its limit of %s; profiles.%s.limits.%s sets that", limit.Describe(p.limits, name), p.grant.Session.Profile, name)
		}
	}
}
