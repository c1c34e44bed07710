package stage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/proto"
)

// HostsDir, in the private folder, has a file for each agent host that claw-shim stands in front of.
// It holds OwnFolder if the host has a folder of its own in the profile.
const (
	HostsDir  = "hosts"
	OwnFolder = "own"
)

// wrapHosts notes the agent hosts that the sandbox can run, and returns their names.
// One that is also a brokered tool stays that.
func (s *stage) wrapHosts(m Start) (names []string, err error) {
	if m.Hosts == nil {
		return nil, nil
	}
	for _, name := range m.Hosts.Unset {
		_ = os.Unsetenv(name)
	}
	for _, name := range m.Hosts.Programs {
		if slices.Contains(m.Tools, name) || lookPath(name) == "" && filepath.Base(m.Args[0]) != name {
			continue
		}
		if err := noteHost(filepath.Join(s.Dir, HostsDir, name), m.Hosts); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func noteHost(path string, plan *proto.HostPlan) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	var text []byte
	if slices.Contains(plan.Own, filepath.Base(path)) {
		text = []byte(OwnFolder)
	}
	return os.WriteFile(path, text, 0o600)
}

// program returns what to run for a command. An agent host goes through claw-shim even if it is named by its path.
func (s *stage) program(command string) string {
	name := filepath.Base(command)
	if _, err := os.Stat(filepath.Join(s.Dir, HostsDir, name)); err == nil && s.Session && strings.Contains(command, "/") {
		return filepath.Join(s.Dir, BinDir, name)
	}
	return lookPath(command)
}

// HostsOf returns the plan that a session's private folder was laid out by, for its children.
func HostsOf(dir string) *proto.HostPlan {
	plan := new(proto.HostPlan)
	entries, _ := os.ReadDir(filepath.Join(dir, HostsDir))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != "" { // a host's settings
			continue
		}
		plan.Programs = append(plan.Programs, entry.Name())
		if note, _ := os.ReadFile(filepath.Join(dir, HostsDir, entry.Name())); string(note) == OwnFolder {
			plan.Own = append(plan.Own, entry.Name())
		}
	}
	return plan
}
