// Package agent runs the daemon, and what the command line does in its own process.
// It is a front: the work is in the packages under internal.
package agent

import (
	"context"

	"clawagent/agent/config"
	"clawagent/agent/internal/daemon"
	"clawagent/agent/internal/inspect"
	"clawagent/agent/internal/instance"
	"clawagent/agent/internal/lock"
	"clawagent/proto"

	"github.com/rs/zerolog"
)

// Version is set by the build.
var Version = "devel"

// Serve runs the daemon until it is told to stop.
func Serve(configFlag string, log zerolog.Logger) error {
	return daemon.Serve(configFlag, Version, log)
}

// Start starts the daemon in the background, unless one is running, and returns when it answers.
func Start(configFlag string) error { return instance.Start(configFlag) }

// SessionsWaiting reports whether a stopped daemon has left sessions for the next.
func SessionsWaiting() bool { return instance.SessionsWaiting() }

// LockHasPassword reports whether unlocking needs a password.
func LockHasPassword() bool {
	dir, err := proto.RuntimeDir()
	return err == nil && lock.HasPassword(dir)
}

// A Level says how much a finding matters.
type Level string

// The levels.
const (
	OK      = Level(inspect.OK)
	Note    = Level(inspect.Note)
	Warning = Level(inspect.Warning)
	Failure = Level(inspect.Failure)
)

// A Finding is one result of Check. It holds no part of any secret.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// Check fetches every credential and looks at every tool.
func Check(ctx context.Context, c *config.Config) (findings []Finding) {
	for _, f := range inspect.Check(ctx, c) {
		findings = append(findings, Finding{Level(f.Level), f.Subject, f.Message})
	}
	return findings
}

// HashFile returns a file's SHA-256 in hex.
func HashFile(path string) (string, error) { return inspect.HashFile(path) }

// A Trial is the gate's verdict on a call that was never made.
type Trial inspect.Trial

// Try judges a call as a new session in the current folder would, in enforce
// mode. With no tool, text is a shell command; with one, its arguments in JSON.
func Try(c *config.Config, tool, text string, tainted bool) (Trial, error) {
	trial, err := inspect.Try(c, tool, text, tainted)
	return Trial(trial), err
}

// Attack replays the built-in scenarios against a config.
func Attack(c *config.Config) (trials []Trial, err error) {
	outcomes, err := inspect.Attack(c)
	for _, trial := range outcomes {
		trials = append(trials, Trial(trial))
	}
	return trials, err
}
