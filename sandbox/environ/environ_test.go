package environ

import (
	"strings"
	"testing"
)

func TestWhatEnters(t *testing.T) {
	filter := Filter{
		Listed: []string{"APP_*", "APP_SORT_KEY", "URL"},
		Forced: []string{"MINE_KEY"},
		Known:  func(text string) bool { return strings.Contains(text, "postgres") },
	}
	const (
		enter = "MINE_KEY=postgres PATH=/lib/postgresql PWD=/ GIT_AUTHOR_NAME=x CLAUDE_CODE_MAX_OUTPUT_TOKENS=9 " +
			"APP_MODE=1 APP_SORT_KEY=name CLAW_WEBHOOK_EVENT=push"
		held    = "ANTHROPIC_API_KEY=1 APP_DB_PW=1 APP_X=ghp_0123456789abcdef GOOGLE_X=1 PAGER=postgres URL=https://u:p@h"
		useless = "SSH_AUTH_SOCK=/s https_proxy=x npm_config_proxy=x CLAW_SOCK=/s"
	)
	kept, withheld := filter.Apply(strings.Fields(enter + " " + held + " " + useless))
	if got := strings.Join(withheld, " "); got != "ANTHROPIC_API_KEY APP_DB_PW APP_X GOOGLE_X PAGER URL" {
		t.Errorf("withheld %s", got)
	}
	if got := strings.Join(kept, " "); got != enter {
		t.Errorf("kept %s", got)
	}
}
