package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"clawagent/agent/config"
	"clawagent/agent/setup/hosts/mirror"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// A Launch is a session that is starting, as far as the hosts go.
type Launch struct {
	Home      string // the project's, if the sandbox has that under `home: private`
	Records   string // the folder for the records of what is copied there
	Secrets   mirror.Secrets
	Programs  string
	Workspace string
	Read      []string
	Write     []string
	Hidden    []string
	Variables map[string]string // claw-run's values of proto.HostVariables
}

// refreshing keeps two launches from writing one folder at once.
var refreshing sync.Mutex

// Prepare finds the hosts that have the hooks, and refreshes their folders in the project's home.
func (l Launch) Prepare() (plan proto.HostPlan, err error) {
	for _, h := range all {
		if _, known := belongingsOf[h.Name]; !known {
			continue
		}
		dir := h.dirUnder(l.Variables[h.variable])
		if !h.installedIn(dir) && !h.installedIn(h.usualDir()) {
			if err := l.retire(h); err != nil {
				return plan, err
			}
			continue
		}
		plan.Programs = append(plan.Programs, h.Command[0])
		if l.Home == "" || shows(slices.Concat(l.Read, l.Write), dir) {
			continue
		}
		notes, err := l.refresh(h, dir)
		if err != nil {
			return plan, fmt.Errorf("cannot set up %s's folder in %s: %w", h.Title, l.Home, err)
		}
		for _, note := range notes {
			plan.Notes = append(plan.Notes, fmt.Sprintf("in this project's copy of %s's set-up, %s", h.Title, note))
		}
		plan.Own = append(plan.Own, h.Command[0])
		if l.Variables[h.variable] != "" {
			plan.Unset = append(plan.Unset, h.variable)
		}
	}
	return plan, nil
}

// shows reports whether a project's folders put the user's own dir in the sandbox.
func shows(folders []string, dir string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return guard.Within(guard.Real(dir), guard.Real(folder))
	})
}

// HasOwnFolder reports whether the host gets a folder of its own in a profile with `home: private`.
// OpenClaw does not: it is a service, whose channels, memory and workspaces are in its folder.
func (h Host) HasOwnFolder() bool {
	_, known := belongingsOf[h.Name]
	return known
}

func (l Launch) recordPath(h Host) string { return filepath.Join(l.Records, h.Name+".json") }

// inHome runs a change to a project's home.
func inHome(dir string, change func(mirror.Home) error) error {
	refreshing.Lock()
	defer refreshing.Unlock()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return change(mirror.Home{Root: root})
}

func (l Launch) refresh(h Host, dir string) (notes []string, err error) {
	err = inHome(l.Home, func(home mirror.Home) error {
		m := mirror.New(home, l.source(h, dir), l.recordPath(h))
		if err := l.copySetUp(m, h, dir); err != nil {
			return err
		}
		if notes, err = m.Finish(); err != nil {
			return err
		}
		_, err := h.enforce(home, l.Programs)
		return err
	})
	return notes, err
}

func (l Launch) source(h Host, dir string) mirror.Source {
	s := mirror.Source{Folders: []string{guard.Real(dir), guard.Real(filepath.Join(userdir.Home(), ".agents"))}}
	s.Secrets = l.Secrets
	for _, path := range l.Hidden {
		s.Closed = append(s.Closed, guard.Real(path))
	}
	for _, name := range belongingsOf[h.Name].private {
		s.Closed = append(s.Closed, guard.Real(filepath.Join(dir, name)))
	}
	s.Closed = append(s.Closed, guard.Real(filepath.Join(userdir.Home(), ".ssh")))
	for _, path := range append(slices.Clip(l.Write), l.Workspace) {
		s.Writable = append(s.Writable, guard.Real(path))
	}
	return s
}

func (l Launch) copySetUp(m *mirror.Mirror, h Host, dir string) error {
	moved := strings.NewReplacer(dir+"/", h.usualDir()+"/", guard.Real(dir)+"/", h.usualDir()+"/")
	originals := map[string]string{}
	for _, name := range matching(dir, belongingsOf[h.Name].settings) {
		originals[filepath.Join(h.folder, name)] = filepath.Join(dir, name)
	}
	switch {
	case h.Name == "claude" && l.Variables[h.variable] != "":
		originals[claudeState] = filepath.Join(dir, claudeState)
	case h.Name == "claude":
		originals[claudeState] = filepath.Join(userdir.Home(), claudeState)
	default:
		if err := m.Copy(filepath.Join(userdir.Home(), sharedSkills), sharedSkills); err != nil {
			return err
		}
	}
	files := matching(dir, belongingsOf[h.Name].files)
	named := importsIn(dir)
	for _, name := range config.Names(originals) {
		text, err := m.Merge(mirror.Settings{
			From: originals[name], To: name, Pick: pick(name, l.Workspace), Context: l.Workspace, Moved: moved,
		})
		if err != nil {
			return err
		}
		named = append(named, h.scriptsIn(text, dir)...)
	}
	shown := slices.Concat(l.Read, l.Write, []string{l.Workspace})
	for _, path := range named {
		if guard.Within(path, dir) {
			files = append(files, strings.TrimPrefix(path, dir+"/"))
		} else if !shows(shown, path) && !comesWithToolchains(path) {
			m.Note("a setting names %s, which the session cannot see; add its folder to the profile's read",
				userdir.Abbreviate(path))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(files))) {
		if err := m.Copy(filepath.Join(dir, name), filepath.Join(h.folder, name)); err != nil {
			return err
		}
	}
	return nil
}

// matching expands the patterns among names. A plain name is kept even if there is no such file.
func matching(dir string, names []string) (found []string) {
	for _, name := range names {
		if !strings.Contains(name, "*") {
			found = append(found, name)
			continue
		}
		matches, _ := fs.Glob(os.DirFS(dir), name)
		found = append(found, matches...)
	}
	return found
}

// retire takes our hooks out of a project's folder once the user has taken them out of their own.
func (l Launch) retire(h Host) error {
	record := l.recordPath(h)
	if _, err := os.Stat(record); err != nil || l.Home == "" {
		return nil
	}
	hooks := belongingsOf[h.Name].hooks
	err := inHome(l.Home, func(home mirror.Home) error {
		return home.Edit(filepath.Join(h.folder, hooks.name), hooks.strip)
	})
	return errors.Join(err, os.Remove(record))
}
