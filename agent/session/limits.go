package session

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawagent/agent/config"
)

// Limits bound a session's use of the daemon. docs/limits.md states them.
type Limits struct {
	Tools          *Limiter // proxy.max_connections sets it
	HookCalls      *Limiter
	HostStarts     *Limiter
	SSHConnections *Limiter
	Approvals      *Limiter
	Events         *Limiter
	LastEvent      *Limiter // session_end has its own, so that a flood of others cannot crowd it out
	WebhookRuns    *Limiter
	*FamilyLimits
}

// FamilyLimits are shared by a session and its children, so that children do not multiply them.
type FamilyLimits struct {
	Sockets             *Limiter // connections to the sessions' own sockets
	Connections         *Limiter // to the proxy and to ports
	HTTP2Connections    *Limiter
	Requests            *Limiter
	LargeRequests       *Limiter // those whose bodies are held for rules to read
	WideWindows         *Limiter // replies that may run far ahead of their readers
	DatabaseConnections *Limiter
	Prompts             *Limiter // those that were approved do not count

	// These count bytes.
	Frames     *Limiter
	Buffers    *Limiter
	Statements *Limiter
	Log        *Limiter
}

const (
	// MaxApprovals is how many requests of a family may await a person.
	MaxApprovals = 10
	// spareSockets is how many connections a family may have to its sockets, beyond proxy.max_connections.
	spareSockets = 192
	// familyMemory is what the daemon may take for a family that is at all of its limits.
	familyMemory = 128 << 20
)

// newLimits returns a session's. The sizes that a config gives are set by follow.
func newLimits(parent *Session) Limits {
	l := Limits{
		Tools:          count("tool", 0),
		HookCalls:      count("hook call", 64),
		HostStarts:     count("start of an agent host", 16),
		SSHConnections: count("SSH agent connection", 64),
		Approvals:      count("approval", MaxApprovals),
		Events:         count("lifecycle event", 16),
		LastEvent:      count("lifecycle event", 1),
		WebhookRuns:    count("webhook run", 1),
	}
	if parent != nil {
		l.FamilyLimits = parent.Limits.FamilyLimits
		return l
	}
	l.FamilyLimits = &FamilyLimits{
		Sockets:             &Limiter{why: sized("the session has %d connections open; close some", 1)},
		Connections:         count("connection", 1024),
		HTTP2Connections:    count("HTTP/2 connection", 64),
		Requests:            count("request", 2048),
		LargeRequests:       count("large request", 32),
		WideWindows:         count("wide window", 16),
		DatabaseConnections: count("database connection", 256),
		Prompts: &Limiter{size: 30, refill: 30 * 20 * time.Second, why: sized("this session has raised too many prompts "+
			"(the limit is %d, then one every 20s); stop, and tell the user what you need", 1)},
		Frames: mebibytes(64, "the session has %d MiB of large requests under way; try again when some have finished"),
		Buffers: mebibytes(48, "the session's unfinished uploads and compressed replies take all of its %d MiB; "+
			"finish or close some, or ask for replies with Accept-Encoding: identity"),
		Statements: mebibytes(128, "the session has %d MiB of statements under way; try again when some have finished"),
		Log:        NewLogLimiter(),
	}
	return l
}

// NewLogLimiter returns a limiter of what is written to the audit log. Resize it to audit.session_limit.
func NewLogLimiter() *Limiter {
	return &Limiter{refill: 2 * time.Hour, why: sized("the session has used up its share of the audit log "+
		"(audit.session_limit, %d KiB); wait a minute and send fewer requests", 1<<10)}
}

func count(name string, size int) *Limiter {
	why := sized("the session is at its limit of %d "+name+"s at a time; try again when one has finished", 1)
	return &Limiter{name: name, size: fitDescriptors(size), why: why}
}

func mebibytes(size int64, format string) *Limiter {
	return &Limiter{size: size << 20, why: sized(format, 1<<20)}
}

func sized(format string, unit int64) func(int64) string {
	return func(size int64) string { return fmt.Sprintf(format, size/unit) }
}

func (l Limits) follow(c *config.Config) {
	l.Tools.Resize(fitDescriptors(c.Proxy.MaxConnections))
	l.Sockets.Resize(fitDescriptors(c.Proxy.MaxConnections + spareSockets))
	l.Log.Resize(int64(c.Audit.SessionLimit))
}

var maxDescriptors = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<30))
})

// fitDescriptors lowers a limit where the daemon has so few descriptors that one session could take all.
func fitDescriptors(limit int) int64 { return int64(min(limit, maxDescriptors()/8)) }

// CheckDescriptors fails when the sessions together must take no more descriptors. The other half
// is for what their work goes on to open, and for a revoke.
func CheckDescriptors() error {
	// A new descriptor gets the lowest number that is free.
	fd, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		_ = unix.Close(fd)
	}
	if err == unix.EMFILE || fd >= maxDescriptors()/2 {
		return fmt.Errorf("%w: the sessions hold half of the files that the daemon may open; close some connections, "+
			"or raise `ulimit -Hn` and restart the daemon", ErrBusy)
	}
	return nil
}

// fitMemory keeps garbage within the families' budgets. Left alone, the collector lets it
// grow as large as all that is in use. It is called with mu held.
func (t *Table) fitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var families int64
	for _, s := range t.sessions {
		if s.Parent == nil {
			families++
		}
	}
	debug.SetMemoryLimit(max(families, 1) * familyMemory)
}
