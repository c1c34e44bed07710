package session

import (
	"slices"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy/authority"
)

// savedGrants is the part of the saved state that holds a session's grants.
type savedGrants struct {
	Grants  []savedGrant  `json:"grants,omitempty"`
	Configs []savedConfig `json:"grant_configs,omitempty"`
}

type savedGrant struct {
	ID       string         `json:"id"`
	Kind     authority.Kind `json:"kind"`
	Name     string         `json:"name"`
	By       string         `json:"by"`
	Session  string         `json:"session,omitempty"`
	Deadline time.Duration  `json:"deadline,omitempty"` // since boot
	Approval *Approval      `json:"approval,omitempty"`
	Config   int            `json:"config,omitempty"` // its place in Configs, from 1
}

type savedConfig struct {
	Path string `json:"path"`
	Text []byte `json:"text"`
}

func saveGrants(grants []Grant, opened *config.Config) savedGrants {
	var saved savedGrants
	var configs []*config.Config
	for _, g := range grants {
		if g.Config != nil && g.Config != opened && !slices.Contains(configs, g.Config) {
			configs = append(configs, g.Config)
			saved.Configs = append(saved.Configs, savedConfig{g.Config.Path, g.Config.Text})
		}
		place := slices.Index(configs, g.Config) + 1
		saved.Grants = append(saved.Grants, savedGrant{g.ID, g.Kind, g.Name, g.By, g.session, g.deadline, g.Approval, place})
	}
	return saved
}

// restore leaves out a grant whose time is up, or whose config no longer loads.
func (saved savedGrants) restore(now time.Duration, opened *config.Config) []Grant {
	configs := map[int]*config.Config{0: opened}
	for i, text := range saved.Configs {
		if c, err := config.Parse(text.Path, text.Text); err == nil {
			configs[i+1] = c
		}
	}
	var grants []Grant
	for _, g := range saved.Grants {
		c, loads := configs[g.Config]
		if loads && (g.Deadline == 0 || g.Deadline > now) {
			right := authority.Resource{Kind: g.Kind, Name: g.Name}
			grant := authority.Grant{ID: g.ID, Resource: right, Config: c}
			grants = append(grants, Grant{grant, g.Approval, g.By, g.Session, g.Deadline})
		}
	}
	return grants
}
