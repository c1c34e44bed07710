package config

// This file has the keys that exist only so that claw-wrap's configs load; docs/claw-wrap.md lists them.
// Each type is embedded in the block that it belongs to. No other code reads them.

type clawWrapTop struct {
	// claw-wrap's README puts this key of security at the top.
	DenyUnverifiedCallerExe bool `yaml:"deny_unverified_caller_exe,vital" reload:"adds"`
}

type clawWrapSettings struct {
	// Input and output go through pipes, not messages, and every request has its own nonce.
	InlineThreshold       Size     `yaml:"inline_threshold,unused"`
	ReadMessageTimeout    Duration `yaml:"read_message_timeout,unused"`
	MaxStdinMessageSize   Size     `yaml:"max_stdin_message_size,unused"`
	HMACSecretFile        string   `yaml:"hmac_secret_file,unused"`
	ReplayCacheTTL        Duration `yaml:"replay_cache_ttl,unused"`
	ReplayCacheMaxEntries int      `yaml:"replay_cache_max_entries,unused"`
}

type clawWrapSecurity struct {
	AllowUnverifiedCallerExe bool `yaml:"allow_unverified_caller_exe,unused" reload:"follows"`
}

type clawWrapTool struct {
	UseProxy bool `yaml:"use_proxy,unused" reload:"follows"`
}

type clawWrapProxy struct {
	// Each session has its own listener and password.
	Listen      string `yaml:"listen,unused" reload:"follows"`
	RequireAuth bool   `yaml:"require_auth,unused" reload:"follows"`
}

type clawWrapAudit struct {
	Enabled *bool `yaml:"enabled"`
}

// normaliseClawWrap carries what those keys mean over to our own.
func (c *Config) normaliseClawWrap(d *decoder) {
	c.Security.DenyUnverifiedCallerExe = c.Security.DenyUnverifiedCallerExe || c.DenyUnverifiedCallerExe
	a := &c.Audit
	if a.IncludeOutputHash == nil { // hashing slows large output down, so it is the default only in claw-wrap's block
		a.IncludeOutputHash = a.Enabled
	}
	if !On(a.Enabled, true) {
		d.note("audit.enabled", "turns off only the copies; the audit log itself is always written")
		a.File, a.Stdout, a.Syslog, a.Journal = "", false, false, false
	}
}

// lenientPath reads a path under proxy. claw-wrap ignores a relative one there, so that is only a warning.
func (d *decoder) lenientPath(key, text string) string {
	var p Path
	if err := p.UnmarshalText([]byte(text)); err != nil {
		d.warn("proxy."+key, "ignored: %v", err)
	}
	return string(p)
}
