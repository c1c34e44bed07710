package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
	"clawagent/internal/userdir"

	"go.yaml.in/yaml/v3"
)

// A Database is one for Init to add, as a URL describes it.
type Database struct {
	name     string
	block    databaseBlock
	password string
	notes    []string // of what the URL says and the config cannot
	// Store keeps the password. Init calls it once the new config is known to load, and before that is written.
	Store func(name, password string) error
}

type databaseBlock struct {
	Type     string            `yaml:"type"`
	Address  string            `yaml:"address"`
	User     string            `yaml:"user,omitempty"`
	Password string            `yaml:"password,omitempty"`
	Database string            `yaml:"database,omitempty"`
	TLS      string            `yaml:"tls,omitempty"`
	CA       string            `yaml:"ca,omitempty"`
	Env      string            `yaml:"env"`
	Options  string            `yaml:"options,omitempty"`
	Params   map[string]string `yaml:"params,omitempty"`
}

var databaseSchemes = map[string]string{
	"postgres": config.Postgres, "postgresql": config.Postgres,
	"mysql": config.MySQL, "mariadb": config.MySQL,
	"redis": config.Redis, "rediss": config.Redis, "valkey": config.Redis, "valkeys": config.Redis,
}

// No error repeats any of the URL, since it holds the password.
var errDatabaseURL = errors.New("that is not a database's URL, so nothing was changed; write it like " +
	"postgres://user:password@host:5432/name (or mysql://, redis://, rediss://), with %23, %2F, %3F and %25 for # / ? %")

// ParseDatabase reads a URL. It may be a line of a .env file, whose variable the database then gets.
func ParseDatabase(name, text string) (*Database, error) {
	if !config.ValidName(name) {
		return nil, errors.New("a database's name may hold only letters, digits and . _ -; give the URL on stdin")
	}
	db := &Database{name: name}
	text = strings.TrimPrefix(strings.TrimSpace(text), "export ")
	if variable, value, ok := strings.Cut(text, "="); ok && !strings.Contains(variable, ":") {
		db.block.Env = variable
		text = value
	}
	u, err := url.Parse(strings.Trim(text, `"'`))
	if err != nil || u.Fragment != "" || u.Opaque != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errDatabaseURL
	}
	scheme, driver, _ := strings.Cut(u.Scheme, "+") // as in SQLAlchemy's postgresql+psycopg
	b := &db.block
	b.Type = databaseSchemes[scheme]
	values, err := url.ParseQuery(u.RawQuery)
	if err != nil || b.Type == "" {
		return nil, errDatabaseURL
	}
	for name, all := range values {
		if len(all) > 1 {
			return nil, fmt.Errorf("the URL gives %.40q twice, so nothing was changed; keep one", name)
		}
	}
	if driver != "" {
		db.notes = append(db.notes, fmt.Sprintf("the URL inside will not name the driver %.40q", driver))
	}
	q := urlQuery{values}
	b.Address = q.address(u)
	b.User = cmp.Or(q.take("user", "username"), u.User.Username())
	b.Database = cmp.Or(q.take("dbname", "db"), strings.TrimPrefix(u.Path, "/"))
	password, _ := u.User.Password()
	db.password = cmp.Or(q.take("password"), password)
	if db.password != "" {
		b.Password = name + "-password"
	}
	if b.Type == config.Postgres {
		b.Options = q.take("options")
	}
	if err := db.readTLS(scheme, q); err != nil {
		return nil, err
	}
	return db, db.keepRest(q)
}

// A urlQuery holds the settings of a URL that have not been given a place yet.
type urlQuery struct{ url.Values }

// take removes a setting by the first of its names that is there, and returns its value.
func (q urlQuery) take(names ...string) string {
	for _, name := range names {
		if q.Has(name) {
			defer q.Del(name)
			return q.Get(name)
		}
	}
	return ""
}

func (q urlQuery) address(u *url.URL) string {
	host := cmp.Or(q.take("host"), u.Hostname(), "localhost")
	port := cmp.Or(q.take("port"), u.Port())
	switch socket := q.take("socket", "unix_socket"); {
	case socket != "":
		return socket
	case strings.HasPrefix(host, "/"): // libpq names the socket's folder
		return host + "/.s.PGSQL." + cmp.Or(port, "5432")
	case port == "":
		return rule.Endpoint{Host: host}.Authority(0)
	}
	return net.JoinHostPort(host, port)
}

func (db *Database) readTLS(scheme string, q urlQuery) (err error) {
	b := &db.block
	mode := strings.ToLower(q.take("sslmode", "ssl-mode", "ssl_mode", "sslaccept", "ssl", "tls"))
	switch mode {
	case "", "allow", "prefer", "preferred":
		b.TLS = map[string]string{"redis": "off", "valkey": "off", "rediss": "verify", "valkeys": "verify"}[scheme]
	case "disable", "disabled", "false", "0":
		b.TLS = "off"
	default:
		b.TLS = "verify"
		if slices.Contains([]string{"no-verify", "skip-verify", "accept_invalid_certs"}, mode) {
			db.notes = append(db.notes, "the server's certificate will be checked, though the URL says not to; name its CA in ca")
		}
	}
	if q.take("channel_binding") == "require" {
		b.TLS = "verify"
		db.notes = append(db.notes, "channel_binding=require is left out; the server must have a valid certificate instead")
	}
	if ca := q.take("sslrootcert", "ssl-ca", "ssl_ca"); ca != "" && ca != "system" {
		b.CA, err = filepath.Abs(userdir.Expand(ca))
	}
	return err
}

// keepRest keeps the driver's own settings for the session's URL. Any other may be a secret or a safeguard.
func (db *Database) keepRest(q urlQuery) error {
	db.block.Params = map[string]string{}
	for _, name := range config.Names(q.Values) {
		if !config.IsDriverParam(name) {
			return fmt.Errorf("the URL's setting %.40q cannot be kept, so nothing was changed; "+
				"take it out if the database can do without it", name)
		}
		db.block.Params[name] = q.Get(name)
	}
	return nil
}

// addDatabase gives a profile the database.
func (p *plan) addDatabase(db *Database, profileName string) error {
	block := db.block
	block.Env = cmp.Or(block.Env, p.from.Databases[db.name].Env, config.DatabaseVariable(block.Type))
	taken := slices.ContainsFunc(p.from.Profiles[profileName].Databases, func(other string) bool {
		return other != db.name && p.from.Databases[other].Env == block.Env
	})
	if taken {
		block.Env = strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(db.name)) + "_" + block.Env
	}
	var want struct {
		Credentials map[string]map[string]string `yaml:"credentials,omitempty"`
		Databases   map[string]databaseBlock     `yaml:"databases"`
	}
	want.Databases = map[string]databaseBlock{db.name: block}
	if block.Password != "" {
		want.Credentials = map[string]map[string]string{block.Password: {"source": "store:" + block.Password}}
	}
	var node yaml.Node
	if err := node.Encode(want); err != nil {
		return err
	}
	before := len(p.kept)
	if err := p.merge(&node); err != nil {
		return err
	}
	for _, note := range db.notes {
		p.notes = append(p.notes, "  "+note)
	}
	// The new password must not go to the old server.
	if kept := p.kept[before:]; len(kept) > 0 {
		return fmt.Errorf("it has %s already, set otherwise; choose another name, or remove that", strings.Join(kept, ", "))
	}
	return p.merge(profile(profileName, map[string][]string{"databases": {db.name}}))
}

func (db *Database) storePassword() error {
	if db == nil || db.password == "" {
		return nil
	}
	return db.Store(db.block.Password, db.password)
}
