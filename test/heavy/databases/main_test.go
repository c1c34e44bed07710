//go:build heavy

package databases_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"clawagent/agent/audit"
	"clawagent/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// configure gives the default profile the database app, which has the given keys.
func configure(w *rig.World, keys string, more ...string) {
	w.Config(`
credentials:
  password: {source: 'file:~/secrets/token'}
  wrong: {source: 'command:/bin/echo not-the-password'}
databases:
  app: {` + keys + `}
tools:
  run: {binary: /bin/bash, databases: [app]}
profiles:
  default: {databases: [app], tools: [run]}
  tools-only: {tools: [run]}
` + strings.Join(more, "\n"))
}

// logged checks that a record of a database has a decision, and a text in its summary.
func logged(w *rig.World, decision, text string) {
	w.T.Helper()
	if !slices.ContainsFunc(w.Records(), func(r audit.Record) bool {
		return r.Kind == audit.DB && r.Name == "app" && r.Decision == decision && strings.Contains(r.Summary, text)
	}) {
		w.T.Errorf("no record says %s of %q", decision, text)
	}
}

// killDaemon gives it no time to cancel anything.
func killDaemon(w *rig.World) {
	pid := strconv.Itoa(w.Daemon().PID)
	w.Run("kill", "-9", pid).OK()
	w.Eventually("the daemon is gone", func() bool { return w.Run("clawagent", "status").Status != 0 })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
