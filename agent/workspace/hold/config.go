package hold

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"

	"clawagent/internal/gitconfig"
	"clawagent/internal/safefs"
)

// sweepConfig deals with a changed config key by key. If it fails, the file is to be dealt with as a whole.
func (s *State) sweepConfig(c candidate) error {
	text, err := safefs.ReadFile(c.path, gitconfig.MaxSize)
	if err != nil {
		return err
	}
	now, err := gitconfig.Parse(text)
	if err != nil {
		return err
	}
	base, err := s.baseSettings(c.path)
	if err != nil {
		return err
	}
	var findings []Finding
	undo := gitconfig.Settings{}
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

func (s *State) baseSettings(path string) (gitconfig.Settings, error) {
	base := s.Base[path]
	if !base.Mode.IsFile() {
		return nil, nil
	}
	text, err := s.baseStore().Read(base.Data)
	if err != nil {
		return nil, err
	}
	return gitconfig.Parse(text)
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
	top := leadsTo(value)
	return s.inside(top) || top != "" && pointedTo(top+"/.git") == gitDir
}

func (s *State) editConfig(text []byte, edits gitconfig.Settings) ([]byte, error) {
	return gitconfig.Edit(text, edits, string(s.heldStore())+"/config")
}
