package inherit

import (
	"os"
	"path/filepath"

	"clawagent/internal/redact"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"

	"github.com/pelletier/go-toml/v2"
)

// Jujutsu adds who the user is to jj. The rest of its config stays out, since that names programs and keys.
func (s *Set) Jujutsu() {
	config := userdir.Config() + "/jj"
	places := []string{userdir.Home() + "/.jjconfig.toml", config + "/config.toml", config + "/conf.d"}
	if named := os.Getenv("JJ_CONFIG"); named != "" {
		places = filepath.SplitList(named)
	}
	for _, place := range places {
		for _, path := range append(glob(place, "*.toml"), place) {
			if resolved, _, ok := s.trace(path); ok && !guard.WithinAny(resolved, s.Hidden) {
				s.copySettings(path, path, jjIdentity)
			}
		}
	}
}

// A jjScope is a config file of jj's, or a part of one that applies only where its conditions hold.
type jjScope struct {
	When   map[string]any `toml:"--when,omitempty"` // which conditions there are is jj's business
	User   jjUser         `toml:"user,omitempty"`
	Scopes []jjScope      `toml:"--scope,omitempty"`
}

type jjUser struct {
	Name  string `toml:"name,omitempty"`
	Email string `toml:"email,omitempty"`
}

func jjIdentity(text string, c *cleaner) (string, error) {
	var top jjScope
	if err := toml.Unmarshal([]byte(text), &top); err != nil {
		return "", err
	}
	kept, err := toml.Marshal(top)
	if c.dropped = redact.LooksSecret(string(kept)); c.dropped {
		return "", nil
	}
	return string(kept), err
}
