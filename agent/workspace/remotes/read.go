package remotes

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawagent/internal/safefs"
	"clawagent/sandbox/guard"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
)

// Limits on a repository's files, which a session may have written.
const (
	maxConfig  = 1 << 20
	maxPointer = 4 << 10
	maxRemotes = 64
	maxName    = 512
)

func hasGit(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// nearest returns the first of a folder and those above it that fits, or else the folder.
func nearest(dir string, fits func(string) bool) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if fits(at) {
			return at
		}
	}
	return dir
}

// configOf returns the path of the config that git uses in a folder. Wherever a session points
// .git, it gains nothing: the remotes that it finds there are new to this workspace.
func configOf(workspace string) string {
	top := nearest(workspace, hasGit)
	dir := follow(top, ".git", "gitdir:")
	if dir == "" {
		dir = guard.Real(filepath.Join(top, ".git"))
	}
	if common := follow(dir, "commondir", ""); common != "" {
		dir = common
	}
	return guard.Real(filepath.Join(dir, "config"))
}

// follow returns the folder that a file in dir names, or "".
func follow(dir, name, prefix string) string {
	text, _ := safefs.ReadFile(filepath.Join(dir, name), maxPointer)
	target, ok := strings.CutPrefix(string(text), prefix)
	target = strings.TrimSpace(target)
	if !ok || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return guard.Real(target)
}

// read returns the remotes in a config, each as HOST/REPOSITORY. It runs no git and follows no include.
func read(path string) []string {
	text, _ := safefs.ReadFile(path, maxConfig)
	config := gitconfig.New()
	// A mistake further down does not take back what came before it.
	_ = gitconfig.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))).Decode(config)
	var remotes []string
	for _, section := range config.Section("remote").Subsections {
		for _, address := range slices.Concat(section.OptionAll("url"), section.OptionAll("pushurl")) {
			name := nameOf(address)
			if name != "" && len(remotes) < maxRemotes && !slices.Contains(remotes, name) {
				remotes = append(remotes, name)
			}
		}
	}
	return remotes
}

var (
	scpSyntax  = regexp.MustCompile(`^(?:[^@/:]+@)?([^/:]+):(.+)$`)
	nameSyntax = regexp.MustCompile(`^[a-z0-9.-]+(/[\w.~+@-]+)+$`)
)

// nameOf returns "" for an address that is no repository on a server.
func nameOf(address string) string {
	var host, path string
	if strings.Contains(address, "://") {
		if u, err := url.Parse(address); err == nil {
			host = u.Hostname()
			path = u.Path
		}
	} else if match := scpSyntax.FindStringSubmatch(address); match != nil {
		host = match[1]
		path = match[2]
	}
	name := strings.ToLower(host) + "/" + strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	if len(name) > maxName || !nameSyntax.MatchString(name) {
		return ""
	}
	return name
}
