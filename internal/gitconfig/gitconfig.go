// Package gitconfig reads and edits one of git's config files. It has git itself do so, since any other
// parser would differ from git's somewhere. A repository's own file is hostile: read it in a worker.
package gitconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// MaxSize bounds a file that is worth reading.
const MaxSize = 1 << 20

// maxEdits bounds the runs of git for one file.
const maxEdits = 1024

// Settings are a config file's values, by key. A key is spelled as git lists it.
type Settings map[string][]string

// Program returns the system's git. PATH has no say, since it may lead into a workspace.
func Program() (string, error) {
	for _, dir := range []string{"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"} {
		if path, err := exec.LookPath(dir + "/git"); err == nil {
			return path, nil
		}
	}
	return "", errors.New("git is not installed")
}

// run runs git outside every repository. It follows no include, and takes none of the file's settings as its own.
func run(input []byte, file string, args ...string) ([]byte, error) {
	program, err := Program()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append([]string{"config", "--no-includes", "--file", file}, args...)...)
	cmd.Dir = "/"
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/dev/null"}
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git config: %w", err)
	}
	return output, err
}

// Parse reads the text of a config. With an error it returns the settings that come before the mistake.
func Parse(text []byte) (Settings, error) {
	found := Settings{}
	if len(text) == 0 {
		return found, nil
	}
	output, err := run(text, "-", "--null", "--list")
	for line := range strings.SplitSeq(string(output), "\x00") {
		key, value, hasValue := strings.Cut(line, "\n")
		if !hasValue {
			value = "true"
		}
		if key != "" {
			found[key] = append(found[key], value)
		}
	}
	return found, err
}

// Edit returns a config in which some keys have other values, or none. The rest stays as it is written.
// draft is a path at which git may work on a copy.
func Edit(text []byte, edits Settings, draft string) ([]byte, error) {
	now, err := Parse(text)
	if err != nil {
		return nil, err
	}
	var commands [][]string
	for _, key := range slices.Sorted(maps.Keys(edits)) {
		if now[key] != nil {
			commands = append(commands, []string{"--unset-all", "--", key})
		}
		for _, value := range edits[key] {
			commands = append(commands, []string{"--add", "--", key, value})
		}
	}
	if len(commands) > maxEdits {
		return nil, errors.New("too many settings")
	}
	defer os.Remove(draft)
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return nil, err
	}
	for _, command := range commands {
		if _, err := run(nil, draft, command...); err != nil {
			return nil, err
		}
	}
	if text, err = os.ReadFile(draft); err != nil {
		return nil, err
	}
	// Removing a line from an oddly written file can change what the next one means.
	maps.Copy(now, edits)
	maps.DeleteFunc(now, func(_ string, values []string) bool { return len(values) == 0 })
	if after, err := Parse(text); err != nil || !maps.EqualFunc(after, now, slices.Equal) {
		return nil, errors.New("the config cannot be edited key by key")
	}
	return text, nil
}
