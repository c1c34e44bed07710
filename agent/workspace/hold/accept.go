package hold

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/gitconfig"
	"clawagent/internal/printable"
	"clawagent/internal/safefs"
)

// Show returns a held thing's content, safe for a terminal.
func (s *State) Show(f Finding) (string, error) {
	switch {
	case f.Values == nil && f.Item == Item{}:
		return "(the session removed it)", nil
	case f.Key != "":
		var lines []string
		for _, value := range f.Values {
			lines = append(lines, printable.Text(f.Key+" = "+value))
		}
		return strings.Join(lines, "\n"), nil
	case f.Beside != "":
		return "", fmt.Errorf("it could not be copied, so it is in its folder as %s; look at it and rename it yourself",
			f.Beside)
	case f.Item.Mode.IsLink():
		return "a link to " + printable.Text(f.Item.Data), nil
	}
	content, err := s.heldStore().Read(f.Item.Data)
	if len(content) > 256<<10 {
		return fmt.Sprintf("%d bytes, too many to show; see %s", len(content), s.heldStore().Path(f.Item.Data)), nil
	}
	return printable.Lines(strings.ReplaceAll(strings.TrimSuffix(string(content), "\n"), "\t", "    ")), err
}

// Trust keeps a session that is still live from holding what a person has accepted.
func (s *State) Trust(f Finding) {
	if s.inside(f.Path) {
		s.Trusted = append(s.Trusted, f)
	}
}

// Accept puts a held thing back. Its earlier versions are kept, but no longer wait.
func (s *State) Accept(f Finding) error {
	err := s.putBack(f)
	if err != nil {
		return err
	}
	for i, held := range s.Held[:slices.IndexFunc(s.Held, f.same)+1] {
		if held.Path == f.Path && held.Key == f.Key {
			s.Held[i].Accepted = true
		}
	}
	return nil
}

func (s *State) putBack(f Finding) error {
	if f.Key != "" {
		return s.setKeys(f.Path, gitconfig.Settings{f.Key: f.Values})
	} else if f.Item == (Item{}) {
		return safefs.Remove(f.Path)
	} else if err := safefs.MkdirAll(filepath.Dir(f.Path)); err != nil {
		return err
	}
	return s.heldStore().Restore(f.Path, f.Item.Mode, f.Item.Data)
}
