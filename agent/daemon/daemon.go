// Package daemon wires the sockets, the sessions and the doors together.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"os"
	"os/signal"
	"sync"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/agent/daemon/instance"
	"clawagent/agent/daemon/lock"
	"clawagent/agent/door/db"
	"clawagent/agent/door/egress"
	"clawagent/agent/door/exec"
	"clawagent/agent/door/hook"
	httpdoor "clawagent/agent/door/http"
	"clawagent/agent/door/webhook"
	"clawagent/agent/policy"
	"clawagent/agent/session"
	"clawagent/agent/workspace/receipt"
	"clawagent/backends"
	"clawagent/internal/stack"
	"clawagent/proto"
	"clawagent/sandbox"
	"clawagent/sandbox/guard"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"
)

type daemon struct {
	log        zerolog.Logger
	configFlag string
	runtimeDir string
	programs   string
	hostGuards []proto.Guard
	started    time.Time
	stop       context.CancelFunc
	stopping   <-chan struct{}
	control    handlers
	inSession  handlers

	records  *audit.Log
	secrets  *backends.Cache
	lock     *lock.Lock
	sessions *session.Table
	policy   *policy.Policy
	receipts *receipt.Keeper
	channels channels

	exec      *exec.Door
	proxy     *httpdoor.Door
	gate      *hook.Door
	databases *db.Door
	webhook   *webhook.Door

	reloading  sync.Mutex // taken before any other lock
	configSeen string     // the file's state at the last attempt to load it
	configErr  error      // why the file on disk is not in force
}

// Serve runs the daemon until it is told to stop.
func Serve(configFlag string, log zerolog.Logger) error {
	if err := protectMemory(); err != nil {
		return err
	}
	defer tuneRuntime()()
	// Libraries print there what sessions and servers can cause at will, unmasked and without limit.
	stdlog.SetOutput(io.Discard)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, unix.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT)
	defer stop()
	d := &daemon{
		log:        log,
		configFlag: configFlag,
		hostGuards: guard.Host(),
		started:    time.Now(),
		stop:       stop,
		stopping:   ctx.Done(),
		control:    controlHandlers(),
		inSession:  sessionHandlers(),
	}
	d.configSeen = d.configState()
	c, err := config.Load(configFlag)
	if err != nil {
		return err
	}
	if d.runtimeDir, err = proto.RuntimeDir(); err != nil {
		return err
	}
	place, err := instance.Take(d.runtimeDir)
	if err != nil {
		return err
	}
	defer place.Close()
	if d.records, err = audit.Open(audit.UserFiles()); err != nil {
		return err
	}
	defer d.records.Close()
	place.PutUpSign()
	if err := d.assemble(c); err != nil {
		return err
	}
	defer d.secrets.Close()

	d.apply(c)
	d.keepReceipts(ctx)
	d.restore()
	d.openDesk(ctx)
	if err := d.webhook.Open(c); err != nil {
		return err
	}
	if err := d.watch(ctx, hangups); err != nil {
		return err
	}
	d.record(audit.Record{Kind: audit.Config, Event: "start", Summary: "clawagent " + instance.Version + " with " + c.Path})
	socket := place.Listener.Addr().String()
	closed := d.keepPlace(ctx, place)
	log.Info().Str("config", c.Path).Str("socket", socket).Msg("ready")
	d.keepAlive(ctx)

	d.webhook.Close()
	<-closed
	d.leaveSessions()
	d.receipts.Wait()
	if !instance.SessionsWaiting() {
		place.NoteConfig("")
	}
	d.record(audit.Record{Kind: audit.Config, Event: "stop"})
	return nil
}

// protectMemory turns off core dumps, which also keeps the user's other processes from tracing us.
func protectMemory() error {
	err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
	if err != nil {
		return fmt.Errorf("cannot turn off core dumps: %w", err)
	}
	return nil
}

// assemble makes the daemon's parts. None of them serves yet.
func (d *daemon) assemble(c *config.Config) (err error) {
	d.secrets = &backends.Cache{Scratch: d.runtimeDir + "/backends", Reuse: 5 * time.Millisecond}
	d.sessions = session.NewTable(instance.SessionDir(d.runtimeDir), c, d.ended)
	d.sessions.OnWithdraw = d.logWithdrawal
	d.secrets.Transport = egress.Own(d.sessions.Config)
	d.policy = policy.New(d.sessions, d.secrets, d.records)
	d.lock = lock.Open(d.runtimeDir, d.secrets, d.policy, d.log)
	if d.programs, err = sandbox.ProgramDir(); err != nil {
		return err
	}
	d.exec = &exec.Door{Policy: d.policy, Guards: d.guards, Dir: d.runtimeDir + "/calls"}
	if d.exec.Stage, err = sandbox.SealStage(d.programs); err != nil {
		return err
	}
	d.proxy = httpdoor.New(d.policy, d.log)
	d.proxy.Remotes = d.openRemotes()
	d.gate = &hook.Door{Policy: d.policy, Own: d.gateGuards}
	d.databases = newDatabaseDoor(d.policy)
	d.exec.Databases = d.toolDatabases
	d.webhook = d.newWebhook()
	// This also removes a login that a killed daemon left.
	for _, dir := range []string{d.secrets.Scratch, d.exec.Dir} {
		removeAll(dir)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	return sandbox.KeepDescriptors()
}

func (d *daemon) newWebhook() *webhook.Door {
	door := &webhook.Door{
		Policy:  d.policy,
		Log:     d.log,
		ClawRun: d.programs + "/claw-run",
		// A caller has no session yet, so there is no permit for its token.
		Secret: func(ctx context.Context, name string) (string, error) { return d.secrets.Get(ctx, name, nil) },
	}
	for _, listener := range instance.Activated() {
		if tcp, ok := listener.(*net.TCPListener); ok {
			door.Passed = append(door.Passed, tcp)
		}
	}
	return door
}

// restore takes over the sessions that the last daemon left, and puts on record those that it cannot.
func (d *daemon) restore() {
	for _, lost := range d.sessions.Restore() {
		d.log.Error().Err(lost.Cause).Str("session", lost.ID).Msg("a session was not taken over")
		d.record(audit.Record{
			Kind:    audit.Session,
			Session: lost.ID,
			Event:   "end",
			Summary: "session " + lost.ID + " was not taken over after a restart",
			Reason:  lost.Cause.Error(),
		})
		instance.NoteEnd(lost.ID)
	}
	d.recordLostEnds()
	d.sweep()
}

// leaveSessions keeps the sessions for the next daemon.
func (d *daemon) leaveSessions() {
	d.sessions.Leave()
	// Each claw-run is told that this is no crash, and then its session is dropped.
	deadline := time.Now().Add(time.Second)
	for len(d.sessions.All()) > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// keepAlive tells systemd that we are ready and, until ctx ends, that we are not stuck.
func (d *daemon) keepAlive(ctx context.Context) {
	_, _ = systemd.SdNotify(false, systemd.SdNotifyReady)
	interval, _ := systemd.SdWatchdogEnabled(false)
	for tick := time.Tick(interval / 3); ; {
		select {
		case <-tick:
			d.sessions.Live() // takes the locks that every request needs
			_, _ = systemd.SdNotify(false, systemd.SdNotifyWatchdog)
		case <-ctx.Done():
			_, _ = systemd.SdNotify(false, systemd.SdNotifyStopping)
			return
		}
	}
}

// accept serves each connection in a goroutine, until the listener is closed. Start it with `go`.
func (d *daemon) accept(listener *net.UnixListener, serve func(*proto.Conn)) {
	stack.Grow()
	socket, err := listener.AcceptUnix()
	if errors.Is(err, net.ErrClosed) {
		return
	} else if err != nil {
		d.log.Error().Err(err).Msg("cannot accept a connection")
		time.AfterFunc(time.Second, func() { d.accept(listener, serve) })
		return
	}
	// The caller is waiting, so it is the next accept that moves to a new goroutine.
	go d.accept(listener, serve)
	defer socket.Close()
	serve(proto.NewConn(socket))
}

// record logs an event that happens whether or not it can be logged.
func (d *daemon) record(r audit.Record) {
	if _, err := d.policy.Write(r); err != nil {
		d.log.Error().Err(err).Str("event", r.Event).Msg("cannot write the audit log")
	}
}
