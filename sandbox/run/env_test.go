package run

import (
	"strings"
	"testing"
)

func TestVariablesThatLookLikeCredentials(t *testing.T) {
	kept, withheld := filterEnv([]string{
		"GH_TOKEN=1", "AWS_SECRET_ACCESS_KEY=1", "db_password=1", "URL=https://u:p@h", "X=ghp_0123456789abcdef", "MINE_KEY=1",
		"PWD=/", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=1", "GIT_AUTHOR_NAME=x", "SSH_AUTH_SOCK=/s", "https_proxy=x",
	}, []string{"MINE_KEY"})
	if got := strings.Join(withheld, " "); got != "AWS_SECRET_ACCESS_KEY GH_TOKEN URL X db_password" {
		t.Errorf("withheld %s", got)
	}
	if got := strings.Join(kept, " "); got != "MINE_KEY=1 PWD=/ KEYBOARD=us TOKENIZERS_PARALLELISM=1 GIT_AUTHOR_NAME=x" {
		t.Errorf("kept %s", got)
	}
}
