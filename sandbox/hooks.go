package sandbox

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// warnOfLostHooks speaks for an agent host, which starts without a word when its settings are out of sight.
func (p *plan) warnOfLostHooks(inside View) {
	for _, g := range p.grant.Guards {
		if g.HooksOf != filepath.Base(p.Command[0]) {
			continue
		}
		settings, err := openPath(unix.AT_FDCWD, g.Path, 0)
		if err != nil {
			continue
		}
		if same, _ := inside.sees(g.Path, settings); !same {
			warn(
				"warning: the sandbox hides %s (%s), so its tool calls will not be checked; list its folder under the profile's write, and in any sandbox options of your own",
				g.What, g.Path)
		}
		_ = settings.Close()
	}
}
