package sandbox

import (
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/logins"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// warnOfLogins names the well-known logins that the user's own bwrap line shows.
func (p *plan) warnOfLogins(inside View) {
	if len(p.userMounts) == 0 {
		return
	}
	var exposed []string
	for _, path := range logins.Find() {
		source := guard.Real(path)
		host, err := openPath(unix.AT_FDCWD, source, 0)
		if err != nil {
			continue
		}
		if slices.ContainsFunc(p.userMounts, func(m mount) bool {
			if !guard.Within(source, m.source) {
				return false
			}
			same, _ := inside.sees(guard.Move(source, m.source, m.at), host)
			return same || m.ours // an overlay shows a copy
		}) {
			exposed = append(exposed, userdir.Abbreviate(path))
		}
		_ = host.Close()
	}
	if len(exposed) > 0 {
		warn("warning: your bwrap line lets the session reach your logins in %s; mount less, or list them under the profile's hide",
			strings.Trim(strconv.Quote(strings.Join(exposed, ", ")), `"`))
	}
}
