package approval

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
	"clawagent/agent/session"
	"clawagent/internal/atomicfile"
	"clawagent/proto"
)

const savedVersion = 1

// saved is what the next daemon needs of one session's requests and grants.
type saved struct {
	Version  int            `json:"version"`
	Requests []savedRequest `json:"requests"`
	Grants   []savedGrant   `json:"grants"`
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

type savedGrant struct {
	savedQuestion
	ID      string    `json:"id"`
	Summary string    `json:"summary"`
	Once    bool      `json:"once"`
	Until   time.Time `json:"until,omitzero"`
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

// save writes a session's file. It is called with mu held, before a change takes
// effect, so that a crash cannot bring back a grant that was used or withdrawn.
func (d *Desk) save(s *session.Session) {
	if d.dir == "" || errors.Is(s.Err(), session.ErrLeaving) {
		return
	}
	f := saved{Version: savedVersion}
	for _, r := range d.requests {
		if r.Session == s {
			f.Requests = append(f.Requests, savedRequest{f.question(r.Question), r.shown, r.prompt.Seed})
		}
	}
	for _, g := range d.grants {
		if g.Session == s {
			f.Grants = append(f.Grants, savedGrant{f.question(g.Question), g.id, g.summary, g.once, g.until})
		}
	}
	path := filepath.Join(d.dir, s.ID+".json")
	if len(f.Configs) == 0 || s.Err() != nil || f.write(path) != nil {
		_ = os.Remove(path) // better lost in a restart than out of date
	}
}

func (f *saved) write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	draft, err := atomicfile.NewDraft(path, text)
	if err != nil {
		return err
	}
	defer draft.Close()
	return draft.Commit()
}

// Restore takes over the requests and grants that the last daemon left in dir, and keeps them there from now on.
// Its error names the sessions that have lost theirs.
func (d *Desk) Restore(dir string, sessions *session.Table) (lost error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dir = dir
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		s := sessions.ByID(strings.TrimSuffix(file.Name(), ".json"))
		if s == nil || s.Err() != nil {
			_ = os.Remove(path)
			continue
		}
		if err := d.restore(s, path); err != nil {
			lost = errors.Join(lost, fmt.Errorf("session %s: %w", s.ID, err))
		}
		d.save(s)
	}
	return lost
}

func (d *Desk) restore(s *session.Session, path string) error {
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
		listed, err := d.add(q, r.Shown, r.Seed)
		if err != nil {
			return err
		}
		listed.kept = true
	}
	for _, g := range f.Grants {
		q, err := g.question(s, views)
		if err != nil {
			return err
		}
		d.addGrant(&grant{Question: q, id: g.ID, summary: g.Summary, once: g.Once, until: g.Until})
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
	q.Verdict = config.Verdict{Effect: config.Ask, Rule: sq.Rule, Reason: sq.Reason}
	return q, nil
}
