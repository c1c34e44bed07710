package inherit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/mount"
)

// A search follows PATH to the programs that it finds, and on to what they need.
type search struct {
	*Set
	waiting []manager // those not shown yet
	seen    map[string]bool
}

// Toolchains adds what PATH finds outside the system's folders.
func (s *Set) Toolchains() {
	t := &search{Set: s, waiting: managers(), seen: map[string]bool{}}
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || !exists(dir)
	})
	t.useManagers(func(m manager) bool {
		return m.program != "" && slices.ContainsFunc(dirs, func(dir string) bool {
			return isProgram(dir+"/"+m.program) && !s.isOpen(guard.Real(dir))
		})
	})
	for _, name := range []string{"JAVA_HOME", "GOROOT"} {
		if dir := os.Getenv(name); dir != "" && exists(dir+"/bin") {
			dirs = append(dirs, dir+"/bin")
		}
	}
	for _, dir := range dirs {
		t.folder(dir)
	}
	for _, dir := range dirs {
		t.noteDeadLinks(dir)
	}
	s.versionChoices()
	s.keepCachesInHome()
	s.additions()
}

func (t *search) useManagers(wanted func(manager) bool) {
	t.waiting = slices.DeleteFunc(t.waiting, func(m manager) bool {
		if !wanted(m) {
			return false
		}
		t.showManager(m)
		return true
	})
}

func (t *search) useManagersOf(path string) {
	t.useManagers(func(m manager) bool { return guard.Within(path, m.root) || guard.Within(path, guard.Real(m.root)) })
}

func isBin(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", ".bin", "shims"}, filepath.Base(dir))
}

// maxLoose bounds the programs that are shown one by one from a folder.
const maxLoose = 200

// folder adds one of PATH's.
func (t *search) folder(named string) {
	dir, links, ok := t.trace(named)
	if !ok || t.isOpen(dir) {
		return
	}
	inHome := guard.Within(dir, guard.Real(userdir.Home()))
	isSystem := !inHome && guard.WithinAny(dir, t.Shown)
	if !inHome && !isSystem && (!isBin(dir) || guard.Within(dir, "/mnt/c")) {
		return // such as Windows' folders under WSL, whose programs cannot run inside
	}
	if guard.WithinAny(dir, t.Hidden) {
		t.note("%s is on PATH but hidden, so its programs are missing; move them, or take it off the profile's hide",
			userdir.Abbreviate(named))
		return
	}
	t.addLinks(links)
	if t.seen[dir] || isSystem && dir != "/usr/local/bin" {
		return
	}
	t.seen[dir] = true
	t.useManagersOf(dir)
	if isBin(dir) {
		t.prefix(dir)
	}
	if exists(dir+"/../conda-meta") || exists(dir+"/../Cellar") {
		return // their many links all stay within the prefix
	}
	entries, _ := os.ReadDir(dir)
	if !t.isShown(dir) && len(entries) > maxLoose {
		t.note("%s is on PATH but holds much else, so its programs are missing; add it to the profile's read",
			userdir.Abbreviate(named))
		return
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !isSystem || entry.Type() == os.ModeSymlink {
			t.program(path)
		}
	}
}

// program adds a program, what lies around it, and its interpreter.
func (t *search) program(path string) {
	file, links, ok := t.trace(path)
	if !ok || t.isOpen(file) || !isProgram(file) || guard.WithinAny(file, t.Hidden) {
		return
	}
	t.addLinks(links)
	if t.seen[file] {
		return
	}
	t.seen[file] = true
	if !guard.WithinAny(file, t.Shown) {
		t.surroundings(file)
	}
	if words := mount.Interpreter(file); len(words) > 0 {
		t.program(words[0]) // one that env looks up is on PATH
		if bin := filepath.Dir(words[0]); exists(bin + "/../pyvenv.cfg") {
			t.prefix(bin)
		}
	}
}

func (t *search) surroundings(file string) {
	t.useManagersOf(file)
	dir := filepath.Dir(file)
	modules, _, isNode := strings.Cut(file, "/node_modules/")
	brew, _, isBrew := strings.Cut(file, "/Cellar/")
	switch {
	case isBrew:
		t.prefix(brew + "/bin")
	case isNode:
		t.show(modules + "/node_modules")
	case isBin(dir):
		t.prefix(dir)
	case guard.Within(filepath.Dir(dir), guard.Real(userdir.Data())) && filepath.Base(filepath.Dir(dir)) == "versions":
		t.show(dir) // one release of a program that updates itself
	}
	t.show(file) // elsewhere it is shown alone: the folder may be a project
}

// wholeMarks are found at the top of a prefix that holds one toolchain and nothing of the user's.
var wholeMarks = []string{"pyvenv.cfg", "pkg/tool", "lib/modules", "lib/rustlib", "bin/m2.conf", "include/node"}

// prefix adds a bin folder, and the parts beside it that its programs need.
func (t *search) prefix(bin string) {
	top := filepath.Dir(bin)
	if t.seen[bin+"/"] || guard.WithinAny(bin, t.Shown) {
		return
	}
	t.seen[bin+"/"] = true
	has := func(name string) bool { return exists(top + "/" + name) }
	parts := []string{"lib", "lib64", "libexec"}
	switch {
	case guard.Shared(top), has(".git") && !has("Cellar"):
		parts = nil
	case top == guard.Real(userdir.Home())+"/.local":
	case has("Cellar"):
		parts = append(parts, "sbin", "opt", "Cellar", "Homebrew", "Library", "include", "share",
			"etc/ld.so.conf*", "etc/openssl*", "etc/ca-certificates")
	case has("conda-meta"):
		parts = append(parts, "sbin", "condabin", "conda-meta", "envs", "include", "share", "ssl", "go", "*-linux-gnu",
			"etc/conda", "etc/profile.d", "etc/fonts")
	case has("specifications"): // a GEM_HOME
		parts = append(parts, "specifications", "gems", "extensions")
	case slices.ContainsFunc(wholeMarks, has):
		parts = []string{"."}
	default:
		parts = append(parts, "include")
	}
	for _, pattern := range parts {
		for _, path := range glob(top, pattern) {
			// A link may be a session's, from when this was its workspace.
			if guard.Within(guard.Real(path), guard.Real(top)) {
				t.show(path)
			}
		}
	}
	t.show(bin)
	t.coverLogins(top)
	t.coverLogins(bin)
}

// coverLogins replaces the files that may hold a login in a folder that is shown.
func (s *Set) coverLogins(dir string) {
	for _, pattern := range []string{"etc/npmrc", ".npmrc", "pip.conf", ".env", ".env.*", ".netrc", "credentials*"} {
		for _, path := range glob(dir, pattern) {
			info, err := os.Lstat(path)
			path = guard.Real(path)
			if err != nil || !info.Mode().IsRegular() || isProgram(path) || !guard.WithinAny(path, s.Read) {
				continue
			}
			s.Files[path] = ""
			if strings.HasSuffix(path, "npmrc") {
				s.copySettings(path, path, npmSettings)
			} else if strings.HasSuffix(path, "pip.conf") {
				s.copySettings(path, path, pipSettings)
			}
		}
	}
}

// noteDeadLinks speaks up for a program that PATH finds outside and would pass over inside.
func (t *search) noteDeadLinks(named string) {
	_, _, trusted := t.trace(named)
	dir := guard.Real(named)
	if !trusted && !t.isShown(dir) {
		t.note("%s is on PATH through a link that a session could have made, so its programs are missing; "+
			"put the real folder on PATH", userdir.Abbreviate(named))
	}
	if !t.isOpen(dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type() == os.ModeSymlink && isProgram(path) && !t.isShown(guard.Real(path)) {
			t.note("%q leads to %q, which is not shown because a session could have made that link; "+
				"if it is yours, add its install to the profile's read", path, guard.Real(path))
			return
		}
	}
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
