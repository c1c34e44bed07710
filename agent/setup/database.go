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
	// Store keeps the password. Init calls it once the new config is known to load, and before that is written.
	Store func(name, password string) error
}

type databaseBlock struct {
	Type     string `yaml:"type"`
	Address  string `yaml:"address"`
	User     string `yaml:"user,omitempty"`
	Password string `yaml:"password,omitempty"`
	Database string `yaml:"database,omitempty"`
	TLS      string `yaml:"tls,omitempty"`
	CA       string `yaml:"ca,omitempty"`
	Env      string `yaml:"env"`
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
	scheme, _, _ := strings.Cut(u.Scheme, "+") // as in SQLAlchemy's postgresql+psycopg
	options := u.Query()
	b := &db.block
	b.Type = databaseSchemes[scheme]
	if b.Type == "" {
		return nil, errDatabaseURL
	}
	b.Address = addressIn(u)
	b.User = cmp.Or(u.User.Username(), options.Get("user"))
	b.Database = cmp.Or(strings.TrimPrefix(u.Path, "/"), options.Get("dbname"))
	password, _ := u.User.Password()
	db.password = cmp.Or(password, options.Get("password"))
	if db.password != "" {
		b.Password = name + "-password"
	}

	mode := strings.ToLower(cmp.Or(options.Get("sslmode"), options.Get("ssl-mode")))
	switch {
	case strings.HasPrefix(mode, "disable"), scheme == "redis", scheme == "valkey":
		b.TLS = "off"
	case strings.HasPrefix(mode, "require"), strings.HasPrefix(mode, "verify"), b.Type == config.Redis:
		b.TLS = "verify"
	}
	if ca := cmp.Or(options.Get("sslrootcert"), options.Get("ssl-ca")); ca != "" && ca != "system" {
		b.CA, err = filepath.Abs(userdir.Expand(ca))
	}
	return db, err
}

func addressIn(u *url.URL) string {
	options := u.Query()
	host := cmp.Or(options.Get("host"), u.Hostname(), "localhost")
	port := cmp.Or(options.Get("port"), u.Port())
	switch {
	case options.Has("socket"):
		return options.Get("socket")
	case strings.HasPrefix(host, "/"): // libpq names the socket's folder
		return host + "/.s.PGSQL." + cmp.Or(port, "5432")
	case port == "":
		return rule.Endpoint{Host: host}.Authority(0)
	}
	return net.JoinHostPort(host, port)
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
