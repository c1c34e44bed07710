package config

import (
	"time"

	"clawagent/backends"
)

// Settings is the block that claw-wrap calls proxy. It is about the daemon, not HTTP.
type Settings struct {
	Timeout               Duration `yaml:"timeout"`
	MaxOutputSize         Size     `yaml:"max_output_size"`
	MaxConnections        int      `yaml:"max_connections"`
	ReadHeaderTimeout     Duration `yaml:"read_header_timeout"`
	WriteTimeout          Duration `yaml:"write_timeout"`
	MaxConnectionLifetime Duration `yaml:"max_connection_lifetime"`

	LockOn             []string `yaml:"lock_on,vital"`
	UnlockTimeout      Duration `yaml:"unlock_timeout"`
	CredentialCacheTTL Duration `yaml:"credential_cache_ttl"`
	EnvFile            string   `yaml:"env_file"`
	PassBinary         string   `yaml:"pass_binary"`
	OpBinary           string   `yaml:"op_binary"`
	OpTokenFile        string   `yaml:"op_token_file"`
	BwBinary           string   `yaml:"bw_binary"`
	AgeIdentityFile    string   `yaml:"age_identity_file"`
	VaultBinary        string   `yaml:"vault_binary"`
	VaultAddr          string   `yaml:"vault_addr"`
	VaultNamespace     string   `yaml:"vault_namespace"`
	VaultCACert        string   `yaml:"vault_cacert"`
	VaultTokenFile     string   `yaml:"vault_token_file"`
	VaultSkipVerify    *bool    `yaml:"vault_skip_verify"`

	// Input and output go through pipes, not messages, and every request has its own nonce.
	InlineThreshold       Size     `yaml:"inline_threshold,unused"`
	ReadMessageTimeout    Duration `yaml:"read_message_timeout,unused"`
	MaxStdinMessageSize   Size     `yaml:"max_stdin_message_size,unused"`
	HMACSecretFile        string   `yaml:"hmac_secret_file,unused"`
	ReplayCacheTTL        Duration `yaml:"replay_cache_ttl,unused"`
	ReplayCacheMaxEntries int      `yaml:"replay_cache_max_entries,unused"`
}

// Security is claw-wrap's block of that name.
type Security struct {
	DenyUnverifiedCallerExe  bool `yaml:"deny_unverified_caller_exe,vital" reload:"adds"`
	AllowUnverifiedCallerExe bool `yaml:"allow_unverified_caller_exe,unused" reload:"follows"`
}

func (c *Config) checkSettings(d *decoder) {
	c.Security.DenyUnverifiedCallerExe = c.Security.DenyUnverifiedCallerExe || c.DenyUnverifiedCallerExe
	s := &c.Proxy
	for i, event := range s.LockOn {
		d.oneOf(item("proxy.lock_on", i), event, "screen_lock", "suspend")
	}
	for _, setting := range []struct {
		value    *Duration
		fallback Duration
	}{{&s.Timeout, 300 * second}, {&s.ReadHeaderTimeout, 3 * second}, {&s.WriteTimeout, 30 * second}} {
		if *setting.value == 0 {
			*setting.value = setting.fallback
		}
	}
	if s.MaxConnections == 0 {
		s.MaxConnections = 64
	}
}

// opCacheTTL keeps a busy session within the 1,000 reads an hour that 1Password allows a service account.
const opCacheTTL = 5 * time.Minute

func (s Settings) backendOptions(d *decoder) backends.Options {
	// claw-wrap's files may have relative paths, which it ignores.
	path := func(key, text string) string {
		var p Path
		if err := p.UnmarshalText([]byte(text)); err != nil {
			d.warn("proxy."+key, "ignored: %v", err)
		}
		return string(p)
	}
	return backends.Options{
		StoreDir:        DataDir(),
		UnlockTimeout:   time.Duration(s.UnlockTimeout),
		SlowCacheTTL:    time.Duration(s.CredentialCacheTTL),
		OpCacheTTL:      opCacheTTL,
		EnvFile:         path("env_file", s.EnvFile),
		PassBinary:      path("pass_binary", s.PassBinary),
		OpBinary:        path("op_binary", s.OpBinary),
		OpTokenFile:     path("op_token_file", s.OpTokenFile),
		BwBinary:        path("bw_binary", s.BwBinary),
		AgeIdentityFile: path("age_identity_file", s.AgeIdentityFile),
		VaultBinary:     path("vault_binary", s.VaultBinary),
		VaultAddr:       s.VaultAddr,
		VaultNamespace:  s.VaultNamespace,
		VaultCACert:     path("vault_cacert", s.VaultCACert),
		VaultTokenFile:  path("vault_token_file", s.VaultTokenFile),
		VaultSkipVerify: s.VaultSkipVerify,
	}
}
