// Package webhook starts an agent for an HTTP request, in a sandbox and session of its own.
package webhook

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/singleflight"
)

// Limits on clients that have not yet shown a token.
const (
	maxConnections = 256
	maxHeader      = 16 << 10
	headerTimeout  = 5 * time.Second
)

// A Door serves webhooks.
type Door struct {
	Policy  *policy.Policy
	Log     zerolog.Logger
	ClawRun string         // the program
	Passed  []net.Listener // systemd's sockets, which replace the config's address
	Secret  func(ctx context.Context, credential string) (string, error)

	server    *http.Server
	strangers allowance
	reads     singleflight.Group // of tokens
	running   sync.WaitGroup
	folders   atomic.Pointer[[]string] // not under mu: every tool call reads it, and must not wait for a disk

	mu       sync.Mutex
	config   *config.Config // nil while webhooks are off
	address  string
	listener net.Listener
	store    store           // where new runs go
	runs     []*run          // those not finished, oldest first
	missed   map[string]miss // by credential
	pruning  *time.Timer
	closed   bool
}

// Open starts serving, if the config says so.
func (d *Door) Open(c *config.Config) error {
	d.folders.Store(new([]string))
	d.missed = map[string]miss{}
	d.server = &http.Server{
		Handler: http.HandlerFunc(d.serve), ErrorLog: log.New(d.Log, "", 0), DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: maxHeader, ReadHeaderTimeout: headerTimeout, IdleTimeout: headerTimeout,
	}
	d.pruning = time.AfterFunc(time.Hour, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.prune()
	})
	if err := d.Configure(c); err != nil {
		return err
	}
	for _, listener := range d.Passed {
		go d.accept(listener)
	}
	return nil
}

func (d *Door) accept(listener net.Listener) {
	_ = d.server.Serve(netutil.LimitListener(listener, maxConnections))
}

// Configure puts a config in force. If it fails, webhooks are off. Runs that have started carry on.
func (d *Door) Configure(c *config.Config) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	address := ""
	d.config = nil
	if c.Webhook != nil {
		if err = d.useFolder(string(c.Webhook.RunsDir)); err == nil && len(d.Passed) == 0 {
			address = c.Webhook.Listen
		}
	}
	if cause := d.listen(address); cause != nil {
		err = fmt.Errorf("webhook: %w; stop what listens there, or change webhook.listen", cause)
	} else if err == nil && c.Webhook != nil {
		d.config = c
	}
	d.advance()
	d.prune()
	return err
}

func (d *Door) useFolder(dir string) error {
	if err := store(dir).prepare(); err != nil {
		return fmt.Errorf("webhook: %w; set webhook.runs_dir to a folder of its own", err)
	}
	d.store = store(dir)
	if !slices.Contains(d.Folders(), dir) {
		d.folders.Store(new(append(slices.Clone(d.Folders()), dir)))
		d.recover()
	}
	return nil
}

// listen moves the listener to an address, or closes it for "".
func (d *Door) listen(address string) (err error) {
	if address == d.address {
		return nil
	}
	if d.address != "" {
		d.address, _ = "", d.listener.Close()
	}
	if address != "" {
		if d.listener, err = net.Listen("tcp", address); err == nil {
			d.address = address
			go d.accept(d.listener)
		}
	}
	return err
}

// prune removes the runs that are past keeping, and sets the time to do so again. It is called with mu held.
func (d *Door) prune() {
	if d.config != nil {
		w := d.config.Webhook
		d.pruning.Reset(
			d.store.prune(time.Duration(w.Retention), w.MaxKept, func(id string) bool { return d.find(id) != nil }),
		)
	}
}

// Folders lists those that have held the state of runs, which no session may reach.
func (d *Door) Folders() []string { return *d.folders.Load() }

// Close stops serving, and returns when every run is dead and its state says so.
func (d *Door) Close() {
	_ = d.server.Close()
	d.mu.Lock()
	d.closed = true
	for _, r := range d.runs {
		r.stop(errStopped)
	}
	d.mu.Unlock()
	d.running.Wait()
}
