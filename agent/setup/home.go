package setup

import (
	"errors"
	"os"
	"os/exec"
	"strings"

	"clawagent/agent/config"
)

var gitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// copyIdentity lets git commit in the default sandbox. The rest of the user's gitconfig may hold secrets.
func copyIdentity(profile string, say Say) {
	text := "[user]\n"
	for _, key := range []string{"name", "email"} {
		value, err := exec.Command("git", "config", "--global", "--includes", "--null", "user."+key).Output()
		if err != nil {
			return
		}
		text += "\t" + key + ` = "` + gitEscapes.Replace(strings.TrimSuffix(string(value), "\x00")) + "\"\n"
	}
	home := config.PrivateHome(profile)
	_ = os.MkdirAll(home, 0o700)
	// O_EXCL keeps what is there, and follows no link that a session has left.
	if f, err := os.OpenFile(home+"/.gitconfig", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		if _, err = f.WriteString(text); errors.Join(err, f.Close()) == nil {
			say("gave the default sandbox your git name and email")
		}
	}
}
