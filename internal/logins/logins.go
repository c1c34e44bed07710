// Package logins knows where well-known programs keep a user's logins, and where their key agents listen.
package logins

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/userdir"
)

// The lists are patterns, below the home, the user's settings and the user's data.
var (
	inHome = []string{
		".aws/credentials", ".aws/sso/cache/*", ".azure/msal_token_cache.*", ".kube/config", ".docker/config.json",
		".git-credentials", ".netrc", ".authinfo", ".pgpass", ".my.cnf", ".mylogin.cnf", ".npmrc", ".yarnrc.yml",
		".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml",
		".gradle/gradle.properties", ".vault-token", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json",
		".fly/config.yml", ".s3cfg", ".boto", ".oci/config", ".databrickscfg", ".cache/huggingface/token",
		".ssh/id_*", ".password-store/*.gpg",

		".1password/agent.sock", ".bitwarden-ssh-agent.sock", "snap/1password/current/.1password/agent.sock",
		"snap/bitwarden/current/.bitwarden-ssh-agent.sock", ".var/app/com.bitwarden.desktop/data/*.sock",
	}
	inConfig = []string{
		"gh/hosts.yml", "hub", "glab-cli/config.yml", "git/credentials", "gcloud/credentials.db",
		"gcloud/application_default_credentials.json", "doctl/config.yaml", "hcloud/cli.toml", "rclone/rclone.conf",
		"containers/auth.json", "helm/registry/config.json", "composer/auth.json", "pypoetry/auth.toml",
		"sops/age/keys.txt", "op/config", "op/op-daemon.sock",
	}
	inData = []string{"uv/credentials/credentials.toml", "python_keyring/*"}
)

// Find returns the files and sockets that this user has.
func Find() (paths []string) {
	folders := map[string][]string{userdir.Home(): inHome, userdir.Config(): inConfig, userdir.Data(): inData}
	for dir, patterns := range folders {
		for _, pattern := range patterns {
			found, _ := filepath.Glob(literal.Replace(dir) + "/" + pattern)
			paths = append(paths, slices.DeleteFunc(found, isHarmless)...)
		}
	}
	slices.Sort(paths)
	return paths
}

var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// mixed are the files that often hold only settings, and the words that mark a login in them.
var mixed = map[string][]string{
	".npmrc":            {"_auth", "_password"},
	".yarnrc.yml":       {"npmauth"},
	"settings.xml":      {"<password", "<privatekey", "<httpheaders"},
	"gradle.properties": {"password", "token", "secret", "key"},
}

func isHarmless(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() || strings.HasSuffix(path, ".pub") {
		return true
	}
	if !info.Mode().IsRegular() {
		return info.Mode()&os.ModeSocket == 0
	}
	words, ok := mixed[filepath.Base(path)]
	if !ok {
		return info.Size() == 0
	}
	text, _ := os.ReadFile(path)
	lower := strings.ToLower(string(text))
	return !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}
