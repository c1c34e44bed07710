package setup

import (
	"errors"
	"os"
	"os/exec"
	"strings"

	"go.yaml.in/yaml/v3"

	"clawagent/agent/config"
	"clawagent/proto"
)

// privateHome gives a profile the private layout, and what a day's work needs in it.
func privateHome(name string, has config.Profile) *yaml.Node {
	lists := map[string][]string{}
	if has.Inherit == nil {
		lists["inherit"] = config.Inheritable()
	}
	n := profile(name, lists)
	keys := n.Content[1].Content[1]
	home := []*yaml.Node{
		{
			Kind: yaml.ScalarNode, Tag: "!!str", Value: "home",
			HeadComment: "The agent has a home folder of its own, and sees of yours only what is listed.",
		},
		{Kind: yaml.ScalarNode, Tag: "!!str", Value: proto.HomePrivate},
	}
	keys.Content = append(home, keys.Content...)
	return n
}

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
