package audit

import (
	"cmp"
	"errors"
	"fmt"
	"log/syslog"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"

	"github.com/coreos/go-systemd/v22/journal"
	"golang.org/x/sys/unix"
)

// backlog is how many records may wait for a slow collector before some are dropped.
const backlog = 4096

type entry struct {
	Record
	line []byte
}

// A copier sends records to one more place. It never holds up a request.
type copier struct {
	name    string
	queue   chan entry
	done    chan struct{}
	failure atomic.Pointer[error] // of the last record that it sent
}

// problem returns why records do not arrive now, or nil.
func (c *copier) problem() error {
	if len(c.queue) == backlog {
		return errors.New("its collector has stopped reading")
	}
	return *c.failure.Load()
}

// copiers starts one for each place that the config names. Trouble goes to warn.
func copiers(c config.Audit, warn func(error)) (all []*copier) {
	start := func(name string, send func(entry) error, finish func()) {
		c := &copier{name: name, queue: make(chan entry, backlog), done: make(chan struct{})}
		c.failure.Store(new(error))
		all = append(all, c)
		go func() {
			defer close(c.done)
			defer finish()
			last := uint64(0)
			for e := range c.queue {
				if last != 0 && e.Seq > last+1 {
					warn(
						fmt.Errorf("audit.%s was too slow and missed records %d to %d; they are in the audit log",
							name, last+1, e.Seq-1),
					)
				}
				err := send(e)
				if earlier := c.failure.Swap(&err); err != nil && *earlier == nil {
					warn(fmt.Errorf("audit.%s: %w; records are still in the audit log", name, err))
				}
				last = e.Seq
			}
		}()
	}
	if c.File != "" {
		// A sandbox can hide only a file that exists.
		_ = appendTo(string(c.File), nil)
		start("file", func(e entry) error { return appendTo(string(c.File), e.line) }, func() {})
	}
	if c.Stdout {
		start("stdout", func(e entry) error {
			_, err := unix.Write(1, e.line) // package os would end the process on a broken pipe
			return err
		}, func() {})
	}
	if c.Journal {
		start("journal", toJournal, func() {})
	}
	if c.Syslog {
		number, _ := strconv.Atoi(strings.TrimPrefix(c.SyslogFacility, "local"))
		var w *syslog.Writer
		start("syslog", func(e entry) (err error) {
			if w == nil {
				if w, err = syslog.New(syslog.LOG_LOCAL0+syslog.Priority(number<<3)|syslog.LOG_INFO, "clawagent-audit"); err != nil {
					return err
				}
			}
			_, err = w.Write(e.line)
			return err
		}, func() {
			if w != nil {
				_ = w.Close()
			}
		})
	}
	return all
}

// appendTo opens the file each time, so that logrotate can move it.
func appendTo(path string, line []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.Write(line)
	return err
}

func toJournal(e entry) error {
	priority := journal.PriInfo
	if e.Decision == rule.Deny.String() {
		priority = journal.PriNotice
	}
	return journal.Send(strings.TrimSpace(string(e.line)), priority, map[string]string{
		"SYSLOG_IDENTIFIER": "clawagent-audit", "CLAW_SESSION": e.Session, "CLAW_KIND": string(e.Kind), "CLAW_DECISION": e.Decision,
	})
}

func (c *copier) offer(e entry) {
	select {
	case c.queue <- e:
	default:
	}
}

// stop gives the copiers a moment to send what is waiting.
func stop(all []*copier) {
	patience := time.After(time.Second)
	for _, c := range all {
		close(c.queue)
	}
	for _, c := range all {
		select {
		case <-c.done:
		case <-patience:
			return
		}
	}
}

// origin names the user and the machine, for a collector that gets the records of many.
var origin = sync.OnceValues(func() (account, machine string) {
	if u, err := user.Current(); err == nil {
		account = u.Username
	}
	machine, _ = os.Hostname()
	return cmp.Or(account, strconv.Itoa(os.Getuid())), machine
})
