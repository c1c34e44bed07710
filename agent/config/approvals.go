package config

import "cmp"

// Approvals says how a person is asked.
type Approvals struct {
	Timeout       Duration  `yaml:"timeout"`
	Notifications *bool     `yaml:"notifications"`
	ExpiryWarning *Duration `yaml:"expiry_warning"` // zero for none; never nil once checked
}

func (c *Config) checkApprovals(*decoder) {
	a := &c.Approvals
	a.Timeout = cmp.Or(a.Timeout, 120*second)
	a.ExpiryWarning = cmp.Or(a.ExpiryWarning, new(300*second))
}
