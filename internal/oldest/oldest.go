// Package oldest knows the oldest releases of the launchers that have all the options that clawagent uses.
package oldest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

var releases = map[string]struct{ name, version, needs string }{
	"firejail": {"firejail", "0.9.72", "restrict-namespaces and --keep-fd"},
	"bwrap":    {"bubblewrap", "0.8.0", "--disable-userns"},
}

var versionSyntax = regexp.MustCompile(`(\d+)\.(\d+)\.(\d+)`)

// Check returns an error, with the cure, if the firejail or bwrap at a path says that it is too old.
func Check(program string) error {
	oldest, known := releases[filepath.Base(program)]
	if !known {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, program, "--version").Output()
	version := versionSyntax.FindString(string(output))
	if version == "" || slices.Compare(numbers(version), numbers(oldest.version)) >= 0 {
		return nil
	}
	return fmt.Errorf("%s %s is too old, since it lacks %s; install %[1]s %[4]s or later",
		oldest.name, version, oldest.needs, oldest.version)
}

func numbers(version string) (list []int) {
	for _, part := range versionSyntax.FindStringSubmatch(version)[1:] {
		n, _ := strconv.Atoi(part)
		list = append(list, n)
	}
	return list
}
