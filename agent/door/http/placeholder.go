package http

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"clawagent/agent/config"
	"clawagent/agent/session"
	"clawagent/internal/atomicfile"
)

const seedHeader = "clawagent placeholder seed v1\n"

// seedLock keeps two sessions from each making a first seed.
var seedLock sync.Mutex

// lasting returns how a session's proxy password and placeholders are derived. The password is its own. The
// placeholders are its profile's, because agent hosts save a key, or ask about each one that is new to them.
// That gives nothing away: a placeholder is swapped only for a session that holds its credential.
func lasting(s *session.Session) (func(purpose string) []byte, error) {
	own := s.Sandbox().Token.Derive
	if len(s.View().Scope.Placeholders()) == 0 {
		return own, nil
	}
	seed, err := loadSeed(filepath.Join(config.DataDir(), "placeholder.seed"))
	if err != nil {
		return nil, fmt.Errorf("cannot make the session's placeholders: %w", err)
	}
	return func(purpose string) []byte {
		if purpose == "proxy" {
			return own(purpose)
		}
		key, _ := hkdf.Key(sha256.New, seed, nil, s.Profile+" "+purpose, sha256.Size) // fails only for a bad length
		return key
	}, nil
}

func loadSeed(path string) ([]byte, error) {
	seedLock.Lock()
	defer seedLock.Unlock()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(seedHeader + rand.Text() + "\n")
		err = atomicfile.Write(path, text)
	}
	if err != nil {
		return nil, err
	}
	seed, ok := strings.CutPrefix(string(text), seedHeader)
	if !ok || strings.TrimSpace(seed) == "" {
		return nil, fmt.Errorf("%s is damaged; remove it to have a new one made", path)
	}
	return []byte(seed), nil
}
