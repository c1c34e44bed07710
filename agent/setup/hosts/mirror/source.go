package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"clawagent/internal/safefs"
	"clawagent/internal/sys"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// A Source is the user's side. Its paths are free of links.
type Source struct {
	Folders  []string // the host's own, where only the user makes links
	Closed   []string // never copied, whatever leads there
	Writable []string // where the session that is starting can write
	Secrets  Secrets
}

// secretNames are files that hold a login or a key, wherever they lie.
var secretNames = []string{
	".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", ".npmrc", ".pypirc", "*.pem", "*.key", "*.p12",
	"id_rsa", "id_ecdsa", "id_ed25519", "*credentials", "*credentials.json", "credentials.toml", "auth.json",
	"oauth_creds.json", "token.json", "*tokens.json", "secrets.json", "secrets.yaml",
}

func isSecretName(path string) bool {
	return slices.ContainsFunc(secretNames, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, filepath.Base(path))
		return matched
	})
}

var errClosed = errors.New("it leads to something that is kept from sessions")

// resolve follows the links that only the user can have made. A dotfiles folder or a skill's repository
// may have been some session's workspace, so a link in there must stay within tree, the folder being copied.
func (s Source) resolve(path, tree string) (string, error) {
	resolved, links, err := guard.Trace(path)
	if err != nil {
		return "", err
	}
	if guard.WithinAny(resolved, s.Closed) || isSecretName(resolved) ||
		guard.Within(guard.Real(userdir.Home()), resolved) {
		return "", errClosed
	}
	if guard.Within(resolved, tree) {
		return resolved, nil
	}
	for _, link := range links {
		if !s.madeByUser(link) {
			return "", fmt.Errorf("a session could have made the link %s; link to the real path from %s itself",
				userdir.Abbreviate(link), userdir.Abbreviate(s.Folders[0]))
		}
	}
	return resolved, nil
}

func (s Source) madeByUser(link string) bool {
	dir := filepath.Dir(link)
	home := guard.Real(userdir.Home())
	switch {
	case guard.WithinAny(dir, s.Writable):
		return false
	case guard.WithinAny(dir, s.Folders), guard.Within(home, dir), dir == guard.Real(userdir.Config()):
		return true
	}
	return unix.Access(dir, unix.W_OK) != nil // such as the Nix store
}

// open opens a path that is free of links, and fails if one has been put there since.
func open(path string) (*os.File, error) { return safefs.OpenIn(nil, path, sys.NoLinks) }

func readOriginal(path string) ([]byte, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadPlain(f)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
