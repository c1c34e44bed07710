package inherit

import (
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/userdir"
)

// sshHosts are the lines of the user's SSH config that say where a name leads.
// The rest would name keys, sockets and programs that the session does not have.
type sshHosts []sshLine

type sshLine struct{ keyword, value string }

// maxIncludeDepth is OpenSSH's.
const maxIncludeDepth = 16

func (s *Set) sshHosts() (lines sshHosts) {
	dir := userdir.Home() + "/.ssh"
	seen := map[string]bool{}
	// host is the block that the line is in, or empty in a Match block, which may run a command.
	var add func(path, host string, depth int)
	add = func(path, host string, depth int) {
		if seen[host+path] || depth > maxIncludeDepth {
			return
		}
		seen[host+path] = true
		for line := range strings.Lines(read(path)) {
			line, _, _ = strings.Cut(line, " #")
			words := strings.Fields(strings.Replace(line, "=", " ", 1))
			if len(words) < 2 {
				continue
			}
			keyword, value := strings.ToLower(words[0]), strings.Join(words[1:], " ")
			switch {
			case keyword == "host":
				host = value
				lines = append(lines, sshLine{keyword, value})
			case keyword == "match":
				host = ""
			case host == "":
			case keyword == "include":
				for _, pattern := range words[1:] {
					files, _ := filepath.Glob(resolve(dir, userdir.Expand(strings.Trim(pattern, `"`))))
					for _, file := range files {
						add(file, host, depth+1)
						lines = append(lines, sshLine{"host", host})
					}
				}
			case slices.Contains([]string{"hostname", "user", "port", "hostkeyalias"}, keyword):
				lines = append(lines, sshLine{keyword, value})
			}
		}
	}
	add(dir+"/config", "*", 0)
	return lines
}

// aliasesOf returns the names that lead to a host.
func (lines sshHosts) aliasesOf(host string) (aliases []string) {
	var names []string
	for _, line := range lines {
		leadsThere := line.keyword == "hostname" && strings.EqualFold(strings.TrimPrefix(line.value, "ssh."), host)
		if line.keyword == "host" {
			names = strings.Fields(line.value)
		} else if leadsThere {
			aliases = append(aliases, names...)
		}
	}
	return slices.DeleteFunc(aliases, func(name string) bool { return strings.ContainsAny(name, "*?!") })
}

func (lines sshHosts) String() string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.keyword + " " + line.value + "\n")
	}
	return text.String()
}
