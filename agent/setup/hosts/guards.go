package hosts

import (
	"os"
	"path/filepath"
	"slices"

	"clawagent/internal/userdir"
	"clawagent/proto"
)

// EnvBin names the session's folder of shims, for settings that must put it on PATH.
const EnvBin = "CLAW_BIN"

// Guards protects the settings of each host that has the hooks. The daemon may
// not share the user's variables, so it also looks in the folders of a profile.
func Guards(folders []string) (guards []proto.Guard) {
	for _, h := range all {
		dirs := append([]string{h.Dir(), filepath.Join(userdir.Home(), h.folder)}, folders...)
		for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
			if !h.installedIn(dir) {
				continue
			}
			for i, name := range h.files {
				g := proto.Guard{Path: filepath.Join(dir, name), What: "the hook settings of " + h.Title, Alone: true}
				if i == 0 && dir == h.Dir() {
					g.HooksOf = h.Command[0]
				}
				guards = append(guards, g)
			}
			if _, err := os.Stat(filepath.Join(dir, h.files[len(h.files)-1])); err != nil {
				continue // another host's file of the same name
			}
			for _, name := range h.sockets {
				_ = os.Mkdir(filepath.Join(dir, name), 0o700) // a guard only holds for what exists
				guards = append(guards,
					proto.Guard{Path: filepath.Join(dir, name), What: "the daemon of " + h.Title, Hide: true})
			}
		}
	}
	return guards
}

// Env returns the variables that the hosts need in a session whose shims are in bin.
func Env(bin string) []string {
	env := []string{EnvBin + "=" + bin}
	if h, _ := Find("openclaw"); h.Installed() {
		env = append(env, "OPENCLAW_CONFIG_READONLY=1") // it then says so, instead of failing to save
	}
	return env
}
