package config

import "cmp"

// Audit says what the audit log holds, and where copies of it go.
type Audit struct {
	Enabled           *bool  `yaml:"enabled"`
	File              Path   `yaml:"file"`
	MaxSize           Size   `yaml:"max_size"`
	SessionLimit      Size   `yaml:"session_limit"`
	Keep              int    `yaml:"keep"`
	Stdout            bool   `yaml:"stdout"`
	Syslog            bool   `yaml:"syslog"`
	SyslogFacility    string `yaml:"syslog_facility"`
	Journal           bool   `yaml:"journal"`
	IncludeArgs       *bool  `yaml:"include_args"`
	IncludeOutputHash *bool  `yaml:"include_output_hash"`
	IncludeDuration   *bool  `yaml:"include_duration"`
}

// HashOutput reports whether to hash each tool's output. That slows large
// output down, so it is the default only for a block written for claw-wrap.
func (a Audit) HashOutput() bool { return On(a.IncludeOutputHash, On(a.Enabled, false)) }

func (c *Config) checkAudit(d *decoder) {
	if d.has("audit.keep") && c.Audit.Keep == 0 {
		d.fail("audit.keep", "must be at least 1; to keep everything, write a large number")
	}
	c.Audit.SessionLimit = cmp.Or(c.Audit.SessionLimit, 512<<20)
	c.Audit.MaxSize, c.Audit.Keep = cmp.Or(c.Audit.MaxSize, 32<<20), cmp.Or(c.Audit.Keep, 32)
	d.oneOf("audit.syslog_facility", c.Audit.SyslogFacility, "local0", "local1", "local2", "local3", "local4", "local5",
		"local6", "local7")
	if !On(c.Audit.Enabled, true) {
		d.note("audit.enabled", "turns off only the copies; the audit log itself is always written")
		c.Audit.File, c.Audit.Stdout, c.Audit.Syslog, c.Audit.Journal = "", false, false, false
	}
}
