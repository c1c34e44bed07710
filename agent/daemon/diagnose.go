package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/policy/approval/desktop"
	"clawagent/proto"
	"clawagent/sandbox/mount"

	"golang.org/x/sync/errgroup"
)

// diagnose is doctor's view from the daemon, whose PATH, bus and limits may not be the shell's.
func (d *daemon) diagnose(r request, _ proto.Diagnose) (proto.Message, error) {
	d.reloadIfChanged()
	c := d.sessions.Config()
	d.record(
		audit.Record{
			Kind:        audit.Config,
			Event:       "doctor",
			Credentials: config.Names(c.Credentials),
			CallerPID:   r.peer.PID,
		},
	)
	ctx, cancel := r.whileCallerStays(context.Background()) // a caller who gives up leaves no dialog behind
	defer cancel()

	text := func(err error) string { return cmp.Or(err, errors.New("")).Error() }
	m := proto.Diagnosis{
		Programs: d.programs, State: config.StateDir(), Buttons: desktop.CanAsk(ctx),
		Tools: map[string]string{}, Credentials: map[string]string{},
	}
	if out, err := exec.CommandContext(ctx, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
		m.Jail = fmt.Sprintf("%s (%v)", strings.TrimSpace(string(out)), err)
	}
	for name, tool := range c.Tools {
		_, err := mount.FindInstall(string(tool.Binary), nil)
		if err == nil {
			_, err = exec.LookPath(string(tool.Binary))
		}
		m.Tools[name] = text(err)
	}
	var mu sync.Mutex
	var fetches errgroup.Group
	fetches.SetLimit(8)
	for name := range c.Credentials {
		fetches.Go(func() error {
			_, err := d.secrets.Get(ctx, name, func(message string) { _ = r.conn.Send(proto.Notice{Message: message}) })
			mu.Lock()
			defer mu.Unlock()
			m.Credentials[name] = text(errors.Unwrap(err))
			return nil
		})
	}
	m.Databases = d.diagnoseDatabases(ctx, c)
	m.Channels = d.testChannels(ctx)
	return m, fetches.Wait()
}
