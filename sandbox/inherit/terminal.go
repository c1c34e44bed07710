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

// Terminal adds a copy of the description of the user's terminal, if that is not one of the system's.
func (s *Set) Terminal() {
	name := os.Getenv("TERM")
	if name == "" || strings.Contains(name, "/") {
		return
	}
	entry := "/" + name[:1] + "/" + name
	// In the order in which ncurses searches them.
	dirs := slices.Concat([]string{os.Getenv("TERMINFO"), userdir.Home() + "/.terminfo"}, filepath.SplitList(os.Getenv("TERMINFO_DIRS")))
	for _, dir := range dirs {
		path, _, ok := s.trace(dir + entry)
		if dir == "" || !ok || guard.WithinAny(path, s.Hidden) {
			continue
		}
		if text := read(path); strings.HasPrefix(text, "\x1a\x01") || strings.HasPrefix(text, "\x1e\x02") {
			s.Env["TERMINFO"] = mount.PrivateDir + "/terminfo"
			s.Files[s.Env["TERMINFO"]+entry] = text
			return
		}
	}
}
