package postgres

import (
	"strings"
	"testing"

	"clawagent/agent/door/db"
)

func TestOptions(t *testing.T) {
	var server db.Server
	server.Options = "-c jit=off"
	for options, want := range map[string]string{
		"":                                  "jit=off",
		"-c app.tenant=7":                   "app.tenant=7; jit=off",
		`-c a=b\ c\\ --work-mem=1 -cJit=on`: `a=b c\; jit=on; work_mem=1`,
		"-c user=admin":                     "",
		"-c database=other":                 "",
		"--session-authorization=admin":     "",
		"-c replication=true":               "",
		"-c _pq_.compression=on":            "",
		"-P":                                "",
	} {
		settings, err := settingsOf(map[string]string{"options": options}, server)
		if got := strings.Join(listed(settings), "; "); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", options, got, err)
		}
	}
	if _, err := settingsOf(map[string]string{"database": strings.Repeat("a", maxName) + "_test"}, server); err == nil {
		t.Error("a name that the server would cut passes")
	}
}

func FuzzNoSettingChoosesTheLogin(f *testing.F) {
	f.Add("options", `-c search_path=a\ b --statement-timeout=1 -cTimeZone=UTC`)
	f.Add("User", "admin")
	f.Add("Replication", "true")
	f.Fuzz(func(t *testing.T, name, value string) {
		settings, _ := settingsOf(map[string]string{name: value}, db.Server{})
		for passed := range settings {
			switch strings.ToLower(passed) {
			case "user", "database", "options", "replication", "":
				t.Errorf("%q=%q sets %q", name, value, passed)
			}
		}
	})
}
