package limit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"clawagent/proto"
	"clawagent/sandbox/stage"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const scopeTimeout = 5 * time.Second

// A Cgroup is the folder of one, in the unified hierarchy. The zero value enforces nothing.
type Cgroup struct{ dir string }

// NewCgroup has the user's systemd move a process to a scope of its own. That succeeds even where
// the kernel then enforces nothing, as in a hybrid hierarchy, so only Enforces can tell.
func NewCgroup(session string, pid int, l proto.Limits) (Cgroup, error) {
	socket := os.Getenv("XDG_RUNTIME_DIR") + "/systemd/private"
	if _, err := os.Stat(socket); err != nil {
		return Cgroup{}, errors.New("no systemd runs for this user")
	}
	scope := "clawagent-" + session + ".scope"
	if err := startScope(socket, scope, properties(pid, l)); err != nil {
		return Cgroup{}, fmt.Errorf("systemd made no scope: %w", err)
	}
	groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.Lines(string(groups)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok && strings.HasSuffix(path, "/"+scope) {
			return Cgroup{"/sys/fs/cgroup" + path}, nil
		}
	}
	return Cgroup{}, errors.New("systemd did not move the sandbox to its scope")
}

func properties(pid int, l proto.Limits) []systemd.Property {
	number := func(name string, n int64) systemd.Property {
		return systemd.Property{Name: name, Value: dbus.MakeVariant(uint64(n))}
	}
	all := []systemd.Property{
		systemd.PropPids(uint32(pid)),
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
		{Name: "Delegate", Value: dbus.MakeVariant(true)}, // or systemd would end all of it when one process runs out of memory
		number("MemoryMax", l.Memory),
		number("MemorySwapMax", l.Memory/4),
		number("TasksMax", int64(l.Processes)+stage.SpareTasks),
	}
	if l.CPUs > 0 {
		all = append(all, number("CPUQuotaPerSecUSec", int64(l.CPUs*1e6)))
	}
	return all
}

func startScope(socket, name string, properties []systemd.Property) error {
	ctx, cancel := context.WithTimeout(context.Background(), scopeTimeout)
	defer cancel()
	manager, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(socket), dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		return conn, conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
	})
	if err != nil {
		return err
	}
	defer manager.Close()
	done := make(chan string, 1)
	if _, err := manager.StartTransientUnitContext(ctx, name, "fail", properties, done); err != nil {
		return err
	}
	select {
	case <-done: // however it ended, the process's cgroup says whether it worked
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Enforces reads the limits back from the kernel, and returns those that are as tight as was asked.
func (c Cgroup) Enforces(l proto.Limits) (held []proto.Limit) {
	if most := c.read("memory.max", ""); most > 0 && most <= l.Memory {
		held = append(held, proto.LimitMemory)
	}
	if most := c.read("pids.max", ""); most > 0 && most <= int64(l.Processes)+stage.SpareTasks {
		held = append(held, proto.LimitProcesses)
	}
	const period = 100_000 // systemd's, in microseconds
	if quota := c.read("cpu.max", ""); quota > 0 && float64(quota) <= l.CPUs*period+1 {
		held = append(held, proto.LimitCPUs)
	}
	return held
}

// Hit returns the limits that have killed, refused or slowed something. The cgroup lasts only while a process is in it.
func (c Cgroup) Hit() (hit []proto.Limit) {
	if c.read("memory.events", "oom ") > 0 {
		hit = append(hit, proto.LimitMemory)
	}
	if c.read("pids.events", "max ") > 0 {
		hit = append(hit, proto.LimitProcesses)
	}
	if c.read("cpu.stat", "nr_throttled ") > 0 {
		hit = append(hit, proto.LimitCPUs)
	}
	return hit
}

// read returns the number that follows a label at the start of a line, or 0 if there is none, as for "max".
func (c Cgroup) read(file, label string) (n int64) {
	if c.dir == "" {
		return 0
	}
	text, _ := os.ReadFile(c.dir + "/" + file)
	if _, rest, ok := strings.Cut("\n"+string(text), "\n"+label); ok {
		_, _ = fmt.Sscan(rest, &n)
	}
	return n
}
