package postgres

import (
	"slices"
	"testing"

	"clawagent/agent/door/db"
)

func FuzzOnlyHarmlessSettingsPass(f *testing.F) {
	f.Add("options", `-c search_path=a\ b --statement-timeout=1 -cTimeZone=UTC`)
	f.Add("options", "-c role=admin")
	f.Add("Replication", "true")
	f.Fuzz(func(t *testing.T, name, value string) {
		settings, _ := settingsOf(map[string]string{name: value}, db.Server{})
		for passed := range settings {
			if !slices.Contains(harmless, passed) {
				t.Errorf("%q=%q sets %q", name, value, passed)
			}
		}
	})
}
