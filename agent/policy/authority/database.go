package authority

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// DatabaseKind is the kind of Resource that a database is.
const DatabaseKind Kind = "database"

// Databases lists those of a tool. With no tool, it lists the agent's own.
func (v *View) Databases(tool string) []string {
	if tool != "" {
		return v.tools[tool].Databases
	}
	return v.Scope.Databases
}

// DatabaseAsOpened returns a database as it was when the session opened, which is how its URL has it.
func (v *View) DatabaseAsOpened(name string) config.Database { return v.opened.Databases[name] }

// Database returns where and how the daemon logs in for the session.
func (v *View) Database(name string) config.Database {
	db := v.now.Databases[name]
	opened := v.opened.Databases[name]
	db.Env = opened.Env
	if opened.VerifiesTLS() {
		db.TLS = opened.TLS
	}
	if db.Redis == nil { // a door needs to know only whether there are rules
		db.Redis = opened.Redis
	}
	return db
}

// needsDatabase checks that the agent, or one of its tools, still has the login that it started with.
func (v *View) needsDatabase(tool, name string) Decision {
	if !slices.Contains(v.Databases(tool), name) {
		where := "the profile " + v.Profile
		if tool != "" {
			where = "tools." + tool
		}
		return missing(DatabaseKind, name, fmt.Sprintf(
			"the database %s is not in this session's scope; list it in %s and start a new session", name, where))
	}
	login := func(db config.Database) [5]string {
		return [...]string{db.Type, db.Address, db.User, db.Password, db.Database}
	}
	if login(v.now.Databases[name]) != login(v.opened.Databases[name]) {
		return missing(DatabaseKind, name, fmt.Sprintf(
			"databases.%s names another server or login than when this session started; start a new session", name))
	}
	return Decision{}
}

// DatabaseLogin is the act of holding a connection to a database.
type DatabaseLogin struct {
	Tool     string // or "" for the agent itself
	Database string
	Chosen   string // the database on the server that the client names, if it does
}

func (l DatabaseLogin) needs(v *View) Decision {
	d := v.needsDatabase(l.Tool, l.Database)
	if password := v.now.Databases[l.Database].Password; d.Missing == nil && password != "" {
		d.Credentials = []string{password}
	}
	return d
}

func (l DatabaseLogin) judge(_ *View, c *config.Config, tainted bool) rule.Verdict {
	db := c.Databases[l.Database]
	key := "databases." + l.Database
	if l.Chosen != "" && !db.Permits(l.Chosen) {
		reason := fmt.Sprintf("the config fixes the database (%s), and lists no other like %.64q", db.Database, l.Chosen)
		return rule.Verdict{Effect: rule.Deny, Rule: key + ".other_databases", Reason: reason}
	}
	return whenTainted(tainted, db.WhenTainted, key)
}

// A subscription or a blocked command is judged only as it starts, so new rules end the connection.
// So does a shorter list of databases, since the client may have moved to any of them.
func (l DatabaseLogin) loses(before, after *View) bool {
	was := before.now.Databases[l.Database]
	is := after.now.Databases[l.Database]
	dropped := func(glob string) bool { return !slices.Contains(is.OtherDatabases, glob) }
	return slices.ContainsFunc(was.OtherDatabases, dropped) ||
		is.VerifiesTLS() && !before.Database(l.Database).VerifiesTLS() ||
		is.Redis != nil && !reflect.DeepEqual(is.Redis, was.Redis)
}

// DatabaseStatement is the act of sending one statement or command.
type DatabaseStatement struct {
	Tool     string
	Database string
	Chosen   string // the database on the server that it moves to, if it does
	Ops      []rule.Op
	Unlisted bool // it asks, unless a rule names its verb
	// Unsafe says why it is refused unless a rule names its verb, and Forbidden why it always is.
	Unsafe, Forbidden string
}

func (s DatabaseStatement) needs(v *View) Decision {
	if s.Forbidden != "" {
		return Decision{Fixed: true, Verdict: rule.Verdict{Effect: rule.Deny, Rule: "database", Reason: s.Forbidden}}
	}
	return v.needsDatabase(s.Tool, s.Database)
}

func (s DatabaseStatement) judge(v *View, c *config.Config, tainted bool) rule.Verdict {
	key := "databases." + s.Database
	db := c.Databases[s.Database]
	if s.Unsafe != "" && !db.Redis.SpellsOut(s.Ops[0].Verb) {
		reason := fmt.Sprintf("%s, so a rule must name it, as in '%s **'", s.Unsafe, s.Ops[0].Verb)
		return rule.Verdict{Effect: rule.Deny, Rule: key + ".redis", Reason: reason}
	}
	verdict := db.Redis.Judge(s.Ops)
	if s.Unlisted && !db.Redis.SpellsOut(s.Ops[0].Verb) {
		// Each command has a rule of its own, so that a grant for one does not cover the rest.
		verb := fmt.Sprintf("%.64q", s.Ops[0].Verb)
		verdict = verdict.Worst(rule.Verdict{
			Effect: rule.Ask,
			Rule:   key + ".redis." + strings.NewReplacer(`"`, "", " ", "_").Replace(verb),
			Reason: "this use of " + verb + " is not an everyday read or write, and no rule names that command",
		})
	}
	return verdict.Worst(DatabaseLogin{Database: s.Database, Chosen: s.Chosen}.judge(v, c, tainted))
}

func (DatabaseStatement) loses(_, _ *View) bool { return false }

func (s DatabaseStatement) operations() []string { return rule.OpStrings(s.Ops) }
