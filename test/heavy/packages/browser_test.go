//go:build heavy

package packages_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

func TestChromiumWorksUnderTheFilter(t *testing.T) {
	rig.Need(t, "chromium", "firejail")
	w := rig.New(t)
	w.Config("profiles: {default: {home: private}}\n")
	w.Write("page.html", "<script>document.write('sum ' + (40 + 2))</script>")
	for _, launcher := range []string{"--", "-- firejail"} {
		w.Open(strings.Fields(launcher)...).Sh("chromium --headless --disable-background-networking --dump-dom page.html").OK().Says("sum 42")
	}
}
