package config

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"clawagent/agent/policy/rule"
	"clawagent/internal/userdir"
)

// The types of database.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	Redis    = "redis"
)

var databasePorts = map[string]int{Postgres: 5432, MySQL: 3306, Redis: 6379}

// A Database is a server that the daemon logs in to for a session.
type Database struct {
	Type     string `yaml:"type" reload:"narrows"`
	Address  string `yaml:"address" reload:"narrows"` // host:port, or the path of a socket
	User     string `yaml:"user" reload:"narrows"`
	Password string `yaml:"password" reload:"narrows"` // a credential, or "" if the server asks for none
	Database string `yaml:"database" reload:"narrows"`
	TLS      string `yaml:"tls" reload:"adds"` // verify or off; never empty once checked
	CA       Path   `yaml:"ca" reload:"follows"`
	Env      string `yaml:"env" reload:"fixed"`

	OtherDatabases []string          `yaml:"other_databases" reload:"judged"` // globs
	Options        string            `yaml:"options" reload:"follows"`        // as in PGOPTIONS
	Params         map[string]string `yaml:"params" reload:"fixed"`           // for the query of the session's URL

	WhenTainted rule.Effect `yaml:"when_tainted" reload:"judged"`
	Redis       *Rules      `yaml:"redis" reload:"judged"`
}

// IsSocket reports whether the address is the path of a socket.
func (db Database) IsSocket() bool { return strings.HasPrefix(db.Address, "/") }

// VerifiesTLS reports whether the connection is encrypted, and the server's certificate checked.
func (db Database) VerifiesTLS() bool { return db.TLS == "verify" }

// Permits reports whether a client may choose the database of that name on the server.
func (db Database) Permits(name string) bool {
	return name == db.Database || db.Database == "" || slices.ContainsFunc(db.OtherDatabases, func(glob string) bool {
		matches, _ := path.Match(glob, name)
		return matches
	})
}

// DatabaseVariable returns the variable that a type of database has its URL in, unless env names another.
func DatabaseVariable(kind string) string {
	if kind == Redis {
		return "REDIS_URL"
	}
	return "DATABASE_URL"
}

// SpellsOut reports whether a rule that allows or asks names a verb itself, and not through a wildcard.
// A module's commands can be named together, as in json.*.
func (r *Rules) SpellsOut(verb string) bool {
	module, _, _ := strings.Cut(verb, ".")
	return r != nil && slices.ContainsFunc(slices.Concat(r.Allow, r.Ask), func(text string) bool {
		verbs, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), " ")
		named := strings.Split(verbs, ",")
		return slices.Contains(named, verb) || module != verb && slices.Contains(named, module+".*")
	})
}

func (c *Config) checkDatabases(d *decoder) {
	for _, name := range Names(c.Databases) {
		key := "databases." + name
		db := c.Databases[name]
		if !ValidName(name) {
			d.fail(key, "a database's name may hold only letters, digits and . _ -; rename it")
		}
		if db.Type == "" {
			d.fail(key, "has no type; add `type: postgres`, mysql or redis")
		}
		d.oneOf(key+".type", db.Type, Postgres, MySQL, Redis)
		db.checkAddress(d, key)
		db.checkLogin(c, d, key)
		db.checkExtras(d, key)
		db.Env = cmp.Or(db.Env, DatabaseVariable(db.Type))
		if !variableSyntax.MatchString(db.Env) || loaderVariable.MatchString(db.Env) {
			d.fail(key+".env", "cannot hold a database's URL; name a variable such as DATABASE_URL")
		}
		if db.Redis != nil && db.Type != Redis {
			d.fail(key+".redis", "would be ignored; only the server's own privileges can limit SQL, so remove it")
		}
		db.Redis.check(d, key+".redis", "the database "+name, rule.Grammar{Example: "get,set app:**"})
		c.Databases[name] = db
	}
	for _, name := range Names(c.Profiles) {
		c.referDatabases(d, "profiles."+name+".databases", c.Profiles[name].Databases)
	}
	for _, name := range Names(c.Tools) {
		c.referDatabases(d, "tools."+name+".databases", c.Tools[name].Databases)
	}
}

func (db *Database) checkAddress(d *decoder, key string) {
	d.oneOf(key+".tls", db.TLS, "verify", "off")
	db.Address = userdir.Expand(db.Address)
	if db.IsSocket() {
		if db.VerifiesTLS() || db.CA != "" {
			d.fail(key+".tls", "a socket has no TLS; remove tls and ca")
		}
		db.TLS = "off"
		return
	}
	// The error leaves the text out, since it may be a pasted URL with a password.
	to, err := rule.ParseEndpoint(db.Address, databasePorts[db.Type])
	if err != nil {
		d.fail(key+".address", "must be a host and port or a socket's path; write it like db.example.com:5432")
		return
	}
	db.Address = to.String()
	ip, _ := netip.ParseAddr(to.Host)
	local := to.Host == "localhost" || ip.IsLoopback()
	switch {
	case db.TLS == "" && local && db.CA == "":
		db.TLS = "off"
	case db.TLS == "":
		db.TLS = "verify"
	case db.TLS == "off" && !local:
		d.warn(key+".tls", "off lets anyone on the way read the data and pose as the server; remove it, and set ca")
	}
}

func (db *Database) checkLogin(c *Config, d *decoder, key string) {
	if _, known := c.Credentials[db.Password]; db.Password != "" && !known {
		// The value is not repeated, since it may be the password itself.
		d.fail(key+".password", "must be the name of a credential; store the password with `clawagent secret set`, "+
			"and add it under credentials")
	}
	if len(c.Credentials[db.Password].Hosts) > 0 {
		d.fail(key+".password", "that credential is bound to web hosts; give the database a credential of its own")
	}
	if db.Type != Redis && db.User == "" {
		d.fail(key, "has no user; add the one to log in as")
	}
	switch db.Type {
	case Postgres:
		db.Database = cmp.Or(db.Database, db.User)
	case Redis:
		number, err := strconv.ParseUint(cmp.Or(db.Database, "0"), 10, 31)
		if err != nil {
			d.fail(key+".database", "a Redis database is a number; write one such as 0")
		}
		db.Database = strconv.FormatUint(number, 10)
	}
}

func (db *Database) checkExtras(d *decoder, key string) {
	for i, glob := range db.OtherDatabases {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			d.fail(item(key+".other_databases", i), "is not a name or a glob; write it like 'app_test*'")
		}
	}
	if db.Options != "" && db.Type != Postgres {
		d.fail(key+".options", "would be ignored, since only PostgreSQL has them; remove it")
	}
	for _, name := range Names(db.Params) {
		if !IsDriverParam(name) {
			d.fail(key+".params", "%q is not known as a driver's own setting; remove it", name)
		}
	}
}

// driverParams are the parts of a URL's query that tell a driver how to behave. None holds a secret,
// and none bears on where or how the daemon logs in.
var driverParams = strings.Fields(`application_name applicationname charset client_encoding client_name collation
	connect_timeout connection_limit connecttimeout currentschema decode_responses default_query_exec_mode encoding
	fallback_application_name health_check_interval interpolateparams keepalives keepalives_count keepalives_idle
	keepalives_interval loc max_connection_lifetime max_idle_connection_lifetime multistatements parsetime pgbouncer
	pool pool_max_conns pool_min_conns pool_size pool_timeout prepared_statements protocol readtimeout reconnect schema
	search_path servertimezone serverversion socket_connect_timeout socket_timeout statement_cache_size
	statement_timeout target_session_attrs tcp_user_timeout timeout timezone writetimeout`)

// IsDriverParam reports whether a name may stand under params.
func IsDriverParam(name string) bool { return slices.Contains(driverParams, strings.ToLower(name)) }

func (c *Config) referDatabases(d *decoder, key string, names []string) {
	owners := map[string]string{} // by variable
	for i, name := range names {
		db, ok := c.Databases[name]
		if !ok {
			d.refer(item(key, i), name, "databases", Names(c.Databases))
		} else if other := owners[db.Env]; other != "" && other != name {
			d.fail(item(key, i), "%s and %s both set %s; give one of them another env", other, name, db.Env)
		}
		owners[db.Env] = name
	}
}
