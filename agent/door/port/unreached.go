package port

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/policy/rule"
	"clawagent/internal/sys"
)

// A connection to a port that the session lacks is refused by the kernel inside, and reaches no door.
// The kernel only counts those, so the most that can be said is which ports the session may have wanted.

const maxCandidates = 64

var (
	pidOfDescriptor = regexp.MustCompile(`(?m)^Pid:\t(\d+)$`)
	// listening matches the port of a socket in /proc/net/tcp or tcp6 that listens on loopback.
	listening = regexp.MustCompile(`: (?:0100007F|0+|0{16}FFFF00000100007F|0{24}01000000):([0-9A-F]{4}) 0+:0000 0A `)
)

// openCounters opens the counters of a sandbox's network, which can then be read after the sandbox is gone.
func openCounters(pidfd *os.File) *os.File {
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(sys.Descriptor(pidfd)))
	pid := pidOfDescriptor.FindSubmatch(info)
	if pid == nil {
		return nil
	}
	counters, _ := os.Open("/proc/" + string(pid[1]) + "/net/snmp")
	return counters
}

// failures returns how many TCP connections have been refused inside.
func (a *Attachment) failures() int64 {
	text, _ := io.ReadAll(io.NewSectionReader(a.counters, 0, 1<<16))
	var names []string
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if !strings.HasPrefix(line, "Tcp:") {
			continue
		}
		if i := slices.Index(names, "AttemptFails"); i >= 0 && i < len(fields) {
			n, _ := strconv.ParseInt(fields[i], 10, 64)
			return n
		}
		names = fields
	}
	return 0
}

// Discount leaves out of the notes on refused connections those that explained has put on record, and counts.
func (a *Attachment) Discount(explained func() int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.explained = explained
}

func (a *Attachment) unexplained() int64 { return a.failures() - a.own.Load() - a.explained() }

// noteUnreached logs the connections that were refused inside since it last did. The caller holds mu.
func (a *Attachment) noteUnreached() {
	if a.counters == nil {
		return
	}
	fresh := a.unexplained() - a.noted
	if fresh <= 0 {
		return
	}
	a.noted += fresh
	_, _ = a.policy.Write(a.unreached(fresh, a.candidates()))
}

// Unreached describes the refused connections to the session itself, which
// is not told what listens on the host. It returns nil if there were none.
func (a *Attachment) Unreached() *audit.Record {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counters == nil {
		return nil
	}
	count := a.unexplained()
	if count <= 0 {
		return nil
	}
	record := a.unreached(count, nil)
	record.Time = time.Now()
	return &record
}

func (a *Attachment) unreached(count int64, flags []string) audit.Record {
	cure := "`clawagent allow " + a.session.ID + " %s`"
	if a.session.Err() != nil {
		cure = "`claw-run %s` or `ports` in the profile, or with `clawagent allow` while a session runs"
	}
	hint := "a session has a 127.0.0.1 of its own. If it needs a service on the host's, grant that with "
	if len(flags) == 1 {
		hint += fmt.Sprintf(cure, flags[0])
	} else {
		hint += fmt.Sprintf(cure, "--port N")
	}
	if len(flags) > 1 {
		hint += ". These would reach what listens on the host: " + strings.Join(flags, ", ")
	}
	return audit.Record{
		Kind:    audit.Port,
		Session: a.session.ID,
		Event:   "unreached",
		Summary: fmt.Sprintf("connections to a local port on which nothing listens inside: %d", count),
		Hint:    hint,
	}
}

// candidates returns a flag for each service on the host's loopback that the session cannot reach.
func (a *Attachment) candidates() []string {
	v4, _ := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6")
	var ports []int
	for _, match := range listening.FindAllSubmatch(append(v4, v6...), -1) {
		port, _ := strconv.ParseUint(string(match[1]), 16, 16)
		ports = append(ports, int(port))
	}
	slices.Sort(ports)
	scope := a.session.View().Scope
	var flags []string
	for _, port := range slices.Compact(ports) {
		name := strconv.Itoa(port)
		_, err := rule.ParseForward(name)
		if err == nil && !slices.Contains(scope.Ports, name) && !slices.Contains(scope.Publish, name) {
			flags = append(flags, "--port "+name)
		}
	}
	return flags[:min(len(flags), maxCandidates)]
}
