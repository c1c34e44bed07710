package backends

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// systemPath stands in for the daemon's PATH, which may name folders that sessions can write to.
const systemPath = "/usr/bin:/usr/local/bin:/bin:/run/current-system/sw/bin:/opt/homebrew/bin:/home/linuxbrew/.linuxbrew/bin"

// baseEnv lets a program find its files, the desktop and the network.
var baseEnv = strings.Fields(
	`HOME USER LOGNAME LANG XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR GNUPGHOME
	DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS
	HTTPS_PROXY https_proxy NO_PROXY no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS`,
)

// A helper is a program that prints a secret.
type helper struct {
	program string // a full path, or a name on systemPath
	setting string // the key that can name it
	timeout time.Duration
	prefix  string   // of the daemon's variables that are meant for it
	env     []string // more variables
}

// path is empty if the program is not installed.
func (h helper) path() string {
	if filepath.IsAbs(h.program) {
		return h.program
	}
	for _, dir := range filepath.SplitList(systemPath) {
		if path, err := exec.LookPath(dir + "/" + h.program); err == nil {
			return path
		}
	}
	return ""
}

// A failure is a helper's unhappy end. What the helper said may hold a secret,
// so it is searched for known causes and never shown.
type failure struct{ text, stderr string }

func (f *failure) Error() string { return f.text }

// said reports whether err is the failure of a helper that printed one of the phrases.
func said(err error, phrases ...string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(f.stderr, phrase) })
}

// advise adds a cure to a helper's failure.
func advise(err error, cure string) error {
	if _, ok := errors.AsType[*failure](err); ok {
		return fmt.Errorf("%w; %s", err, cure)
	}
	return err
}

// run returns what the program prints. It has no input and no terminal.
func (h helper) run(ctx context.Context, o Options, args ...string) (string, error) {
	path := h.path()
	if path == "" {
		return "", fmt.Errorf("%s is not in a system folder; install it, or give its full path in %s",
			h.program, h.setting)
	}
	if err := checkProgram(path); err != nil {
		return "", err
	}
	timeout := cmp.Or(o.Timeout, h.timeout, 30*time.Second)
	running, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stdout := &capped{overflow: cancel}
	stderr := &capped{overflow: func() {}}
	cmd := exec.CommandContext(running, path, args...)
	cmd.Dir = "/"
	cmd.Env = h.environ(o.KeepEnv)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case stdout.full:
		return "", fmt.Errorf("%s printed over the limit of %d MiB; is it the right program?", path, maxDocument>>20)
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // an agent that it started may hold the pipes
		return stdout.text.String(), nil
	case running.Err() != nil:
		return "", &failure{text: fmt.Sprintf("%s gave no answer within %s (the credential's timeout)", path, timeout)}
	}
	return "", &failure{fmt.Sprintf("%s failed (%v)", path, err), stderr.text.String()}
}

func (h helper) environ(keep []string) []string {
	env := []string{"PATH=" + systemPath}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if slices.Contains(baseEnv, name) || slices.Contains(keep, name) ||
			h.prefix != "" && strings.HasPrefix(name, h.prefix) {
			env = append(env, pair)
		}
	}
	return append(env, h.env...) // the last of a name counts
}

func checkProgram(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%w; install the program, or correct the config", err)
	}
	switch owner := int(info.Sys().(*syscall.Stat_t).Uid); {
	case !info.Mode().IsRegular() || info.Mode()&0o100 == 0:
		return fmt.Errorf("%s is not a program; run chmod u+x on it", path)
	case owner != 0 && owner != os.Getuid():
		return fmt.Errorf("%s belongs to another user; make it your own or root's", path)
	case info.Mode()&0o022 != 0:
		return fmt.Errorf("other users can change %s; run chmod go-w on it", path)
	}
	return nil
}

// capped keeps output up to maxDocument.
type capped struct {
	text     strings.Builder
	full     bool
	overflow func()
}

func (c *capped) Write(p []byte) (int, error) {
	c.full = c.full || c.text.Len()+len(p) > maxDocument
	if c.full {
		c.overflow()
		return len(p), nil
	}
	return c.text.Write(p)
}

// Variable returns the source of a secret in this process's own environment. No config can name one.
func Variable(name string) Source {
	return Source{key: "$" + name, from: ownVariable(name), local: true}
}

type ownVariable string

func (v ownVariable) fetch(context.Context, call) (secret, error) {
	return secret{value: trim(os.Getenv(string(v)))}, nil
}

func (ownVariable) paths(Options) paths { return paths{} }
