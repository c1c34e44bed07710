package approval

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/agent/session"
	"clawagent/internal/atomicfile"
	"clawagent/proto"
)

const savedVersion = 1

// saved is what the next daemon needs of one session's requests.
type saved struct {
	Version  int            `json:"version"`
	Requests []savedRequest `json:"requests"`
	// Configs are those that the questions were judged under, since a rule's name may mean another rule later.
	Configs []authority.Origin `json:"configs"`
}

type savedQuestion struct {
	Config  int    `json:"config"` // its place in Configs
	Tainted bool   `json:"tainted"`
	Rule    string `json:"rule"`
	Reason  string `json:"reason"`
	Key     []byte `json:"key"`
	Subject string `json:"subject"`
	authority.Extent
}

type savedRequest struct {
	savedQuestion
	Shown proto.Approval `json:"shown"`
	Seed  string         `json:"seed"`
}

func (f *saved) question(q Question) savedQuestion {
	origin := q.View.Origin()
	i := slices.IndexFunc(f.Configs, origin.Equal)
	if i < 0 {
		i = len(f.Configs)
		f.Configs = append(f.Configs, origin)
	}
	return savedQuestion{i, q.Tainted, q.Verdict.Rule, q.Verdict.Reason, q.Key[:], q.Subject, q.extent()}
}

// save writes a session's file. It is called with mu held.
func (queue *Queue) save(s *session.Session) {
	if queue.dir == "" || errors.Is(s.Err(), session.ErrLeaving) {
		return
	}
	f := saved{Version: savedVersion}
	for _, r := range queue.requests {
		if r.Session == s {
			f.Requests = append(f.Requests, savedRequest{f.question(r.Question), r.shown, r.prompt.Seed})
		}
	}
	path := filepath.Join(queue.dir, s.ID+".json")
	if len(f.Configs) == 0 || s.Err() != nil || f.write(path) != nil {
		_ = os.Remove(path) // better lost in a restart than out of date
	}
}

func (f *saved) write(path string) error {
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(path, text)
}

// Restore takes over the requests that the last daemon left in dir, and keeps them there from now on.
// Its error names the sessions that have lost theirs.
func (queue *Queue) Restore(dir string, sessions *session.Table) (lost error) {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.dir = dir
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		s := sessions.ByID(strings.TrimSuffix(file.Name(), ".json"))
		if s == nil || s.Err() != nil {
			_ = os.Remove(path)
			continue
		}
		if err := queue.restore(s, path); err != nil {
			lost = errors.Join(lost, fmt.Errorf("session %s: %w", s.ID, err))
		}
		queue.save(s)
	}
	return lost
}

func (queue *Queue) restore(s *session.Session, path string) error {
	var f saved
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &f)
	}
	if err != nil {
		return err
	}
	if f.Version != savedVersion {
		return fmt.Errorf("its file has format %d, from a later clawagent", f.Version)
	}
	views, err := viewsUnder(s.View(), f.Configs)
	if err != nil {
		return err
	}
	for _, r := range f.Requests {
		q, err := r.question(s, views)
		if err != nil {
			return err
		}
		listed, err := queue.add(q, r.Shown, r.Seed)
		if err != nil {
			return err
		}
		listed.kept = true
	}
	return nil
}

func viewsUnder(now *authority.View, origins []authority.Origin) (views []*authority.View, err error) {
	for _, origin := range origins {
		view := now
		if !origin.Equal(now.Origin()) {
			c, err := config.Parse(origin.Path, origin.Text)
			if err != nil {
				return nil, fmt.Errorf("the config that they were given under no longer loads (%w)", err)
			}
			view = now.Under(c)
		}
		views = append(views, view)
	}
	return views, nil
}

func (sq savedQuestion) question(s *session.Session, views []*authority.View) (Question, error) {
	q := Question{Session: s, Tainted: sq.Tainted, Subject: sq.Subject, restored: sq.Extent}
	if sq.Config < 0 || sq.Config >= len(views) || copy(q.Key[:], sq.Key) != len(q.Key) {
		return q, errors.New("its file is damaged")
	}
	q.View = views[sq.Config]
	q.Verdict = rule.Verdict{Effect: rule.Ask, Rule: sq.Rule, Reason: sq.Reason}
	return q, nil
}
