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

var pidOfDescriptor = regexp.MustCompile(`(?m)^Pid:\t(\d+)$`)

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
func (a *Attachment) failures() int64 { return a.counter("Tcp:", "AttemptFails") }

// unrouted returns how often something but TCP has been aimed beyond loopback.
func (a *Attachment) unrouted() int64 { return a.counter("Ip:", "OutNoRoutes") - a.unroutedBefore }

func (a *Attachment) counter(protocol, name string) int64 {
	text, _ := io.ReadAll(io.NewSectionReader(a.counters, 0, 1<<16))
	var names []string
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if !strings.HasPrefix(line, protocol) {
			continue
		}
		if i := slices.Index(names, name); i >= 0 && i < len(fields) {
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
	unrouted := a.unrouted() - a.unroutedNoted
	if fresh <= 0 && unrouted <= 0 {
		return
	}
	a.noted += max(fresh, 0)
	a.unroutedNoted += unrouted
	_, _ = a.policy.Write(withUnrouted(a.unreached(fresh, a.candidates()), fresh, unrouted))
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
	unrouted := a.unrouted()
	if count <= 0 && unrouted <= 0 {
		return nil
	}
	record := withUnrouted(a.unreached(count, nil), count, unrouted)
	record.Time = time.Now()
	return &record
}

// withUnrouted adds, to a note on some refused connections or none, the packets that had no route.
func withUnrouted(note audit.Record, refused, unrouted int64) audit.Record {
	summary := fmt.Sprintf("tries at UDP, or at an address with no route: %d", unrouted)
	const hint = "only TCP to a host's name leaves a session; have the program use that, or start claw-run with --share-net"
	if refused <= 0 {
		note.Summary, note.Hint = summary, hint
	} else if unrouted > 0 {
		note.Summary += "; " + summary
		note.Hint += ". Also, " + hint
	}
	return note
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
	scope := a.session.View().Scope
	var flags []string
	for _, port := range servers("/proc/net") {
		name := strconv.Itoa(port)
		_, err := rule.ParseForward(name)
		if err == nil && !slices.Contains(scope.Ports, name) && !slices.Contains(scope.Publish, name) {
			flags = append(flags, "--port "+name)
		}
	}
	return flags[:min(len(flags), maxCandidates)]
}
