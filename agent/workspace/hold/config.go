package hold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawagent/internal/safefs"
)

const (
	maxConfig = 1 << 20
	// maxEdits bounds the runs of git for one file. Past it, the whole file is held.
	maxEdits = 64
)

// gitPrograms stands in for PATH, which may lead into a workspace.
var gitPrograms = []string{"/usr/bin/git", "/bin/git", "/usr/local/bin/git", "/run/current-system/sw/bin/git"}

// settings are a config file's values, by key.
type settings map[string][]string

// gitConfig has git itself read or edit one file, since any other parser would differ from it somewhere.
// It runs outside every repository, follows no include, and takes none of the file's settings as its own.
func gitConfig(input []byte, file string, args ...string) ([]byte, error) {
	i := slices.IndexFunc(gitPrograms, func(path string) bool { return stampThrough(path).Mode.IsFile() })
	if i < 0 {
		return nil, errors.New("git is not installed")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, gitPrograms[i], append([]string{"config", "--no-includes", "--file", file}, args...)...)
	cmd.Dir = "/"
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/dev/null"}
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git config: %w", err)
	}
	return output, nil
}

func parseConfig(text []byte) (settings, error) {
	found := settings{}
	if len(text) == 0 {
		return found, nil
	}
	output, err := gitConfig(text, "-", "--null", "--list")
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

// editConfig returns a config in which some keys have other values, or none. The rest stays as it is written.
func (s *State) editConfig(text []byte, edits settings) ([]byte, error) {
	now, err := parseConfig(text)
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
	draft := s.Dir + "/config"
	defer os.Remove(draft)
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return nil, err
	}
	for _, command := range commands {
		if _, err := gitConfig(nil, draft, command...); err != nil {
			return nil, err
		}
	}
	if text, err = os.ReadFile(draft); err != nil {
		return nil, err
	}
	// Removing a line from an oddly written file can change what the next one means.
	maps.Copy(now, edits)
	maps.DeleteFunc(now, func(_ string, values []string) bool { return len(values) == 0 })
	if after, err := parseConfig(text); err != nil || !maps.EqualFunc(after, now, slices.Equal) {
		return nil, errors.New("the config cannot be edited key by key")
	}
	return text, nil
}

// sweepConfig deals with a changed config key by key. If it fails, the file is to be dealt with as a whole.
func (s *State) sweepConfig(c candidate) error {
	text, err := safefs.ReadFile(c.path, maxConfig)
	if err != nil {
		return err
	}
	now, err := parseConfig(text)
	if err != nil {
		return err
	}
	base, err := s.baseSettings(c.path)
	if err != nil {
		return err
	}
	var findings []Finding
	undo := settings{}
	for _, key := range slices.Sorted(maps.Keys(now)) {
		f := Finding{Path: c.path, What: "a git setting that can run a program", Key: key, Values: now[key]}
		risky := slices.ContainsFunc(f.Values, func(value string) bool {
			return !slices.Contains(base[key], value) && !s.plainAt(c.path, key, value)
		})
		if risky && !slices.ContainsFunc(s.Trusted, f.same) {
			findings = append(findings, f)
			undo[key] = base[key]
		}
	}
	if len(findings) == 0 || !s.Hold {
		s.Named = append(s.Named, findings...)
		return nil
	}
	if text, err = s.editConfig(text, undo); err != nil {
		return err
	}
	if err := safefs.WriteFile(c.path, c.stamp.Mode.Perm(), bytes.NewReader(text)); err != nil {
		return err
	}
	s.addHeld(findings...)
	return nil
}

func (s *State) baseSettings(path string) (settings, error) {
	base := s.Base[path]
	if !base.Mode.IsFile() {
		return nil, nil
	}
	text, err := s.baseStore().Read(base.Data)
	if err != nil {
		return nil, err
	}
	return parseConfig(text)
}

// plainAt is plain, but also knows core.worktree, by which a checkout could write to any folder. Submodules have it.
func (s *State) plainAt(config, key, value string) bool {
	if key != "core.worktree" {
		return plain(key, value)
	}
	gitDir := filepath.Dir(config)
	if !filepath.IsAbs(value) {
		value = gitDir + "/" + value
	}
	top, err := filepath.EvalSymlinks(value)
	if err != nil {
		return s.inside(filepath.Clean(value)) // git cannot use it until it exists, and it is looked at again
	}
	return s.inside(top) || pointedTo(top+"/.git") == gitDir
}
