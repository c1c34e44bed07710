package stage

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Names in the private folder of a session that has SSH keys.
const (
	SSHConfig     = "ssh/config"
	SSHKnownHosts = "ssh/known_hosts"
	SSHProxy      = "ssh/proxy"   // holds the proxy's URL
	SSHClients    = "ssh/clients" // a link to each real program that claw-shim wraps
)

// Lacking is a folder like SSHClients, for programs that need what no session has. claw-shim says so before it runs them.
const Lacking = "lacking"

// wrapClients notes where the programs are that claw-shim wraps, and returns their names. One that
// is also a brokered tool stays that.
func (s *stage) wrapClients(tools []string) (names []string, err error) {
	folders := map[string][]string{}
	if s.SSH {
		folders[SSHClients] = []string{"ssh", "scp", "sftp"}
	}
	if s.Check != nil && !s.HostNet {
		folders[Lacking] = []string{"ping", "docker"}
	}
	for folder, programs := range folders {
		dir := s.Dir + "/" + folder
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		for _, name := range programs {
			if path := realProgram(name); path != "" && !slices.Contains(tools, name) {
				if err := os.Symlink(path, dir+"/"+name); err != nil {
					return nil, err
				}
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// realProgram searches PATH, past links to stand-ins such as claw-shim and firejail.
func realProgram(name string) string {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/bin") {
		path, err := filepath.EvalSymlinks(dir + "/" + name)
		if err == nil && filepath.IsAbs(path) && filepath.Base(path) == name && unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}
