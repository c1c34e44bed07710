package ssh

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/stage"
)

// clientConfig takes the private folder, quoted for ssh. The user's file comes
// last: of two values for a setting, the first counts.
const clientConfig = `ProxyCommand '%[1]s/` + stage.BinDir + `/claw-shim' connect '%%h' '%%p'
IdentityAgent "%[1]s/` + stage.SSHSocket + `"
IdentitiesOnly no
UserKnownHostsFile "%[1]s/` + stage.SSHKnownHosts + `"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
UpdateHostKeys no
Include ~/.ssh/config
`

// SetUpClient adds what OpenSSH's clients need to a sandbox whose private folder is
// dir, and returns the contents of the files that it added, even with an error.
// The layout must already have the proxy's variables.
func SetUpClient(layout *proto.Layout, dir string) (contents []*os.File, err error) {
	if strings.ContainsAny(dir, "\"'\\$\n") {
		return nil, fmt.Errorf(
			"ssh cannot be told of the folder %q; set XDG_RUNTIME_DIR to a path without quotes, \\ or $", dir)
	}
	var proxy string
	if i := slices.IndexFunc(layout.Env, func(v string) bool { return strings.HasPrefix(v, "HTTPS_PROXY=") }); i >= 0 {
		_, proxy, _ = strings.Cut(layout.Env[i], "=")
	}
	// The second is for git under a login shell, which resets PATH.
	layout.Env = append(layout.Env, "SSH_AUTH_SOCK="+dir+"/"+stage.SSHSocket,
		"GIT_SSH_COMMAND='"+dir+"/"+stage.BinDir+"/ssh'")
	hosts, err := knownHosts()
	if err != nil {
		return nil, err
	}
	layout.Files = append(layout.Files, stage.SSHKnownHosts)
	contents = append(contents, hosts)
	for name, text := range map[string]string{stage.SSHConfig: fmt.Sprintf(clientConfig, strings.ReplaceAll(dir, "%", "%%")), stage.SSHProxy: proxy} {
		f, err := sys.Seal(name, strings.NewReader(text))
		if err != nil {
			return contents, err
		}
		layout.Files = append(layout.Files, name)
		contents = append(contents, f)
	}
	return contents, nil
}
