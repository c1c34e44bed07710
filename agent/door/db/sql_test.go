package db

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestPlainWaysToALoginAreForbidden(t *testing.T) {
	for _, c := range []struct {
		dialect   Dialect
		text      string
		forbidden bool
	}{
		{PostgresSQL, `ALTER USER "app" PASSWORD 'new'`, true},
		{PostgresSQL, "select ';'; -- why\n create/**/user x", true},
		{PostgresSQL, `alter role x with login`, true},
		{PostgresSQL, `select '\'; create user x`, true},
		{PostgresSQL, `select $$it's$$; alter user x password 'new'`, true},
		{PostgresSQL, `do $a$ begin alter role x login; end $a$`, true},
		{PostgresSQL, `set session authorization x`, true},
		{PostgresSQL, `select $$create user guide$$, $1`, false},
		{PostgresSQL, `create role readers nologin`, false},
		{PostgresSQL, `update users set password = 'new'`, false},
		{PostgresSQL, `select 'x; create user y'`, false},
		{MySQL, `SET PASSWORD FOR app = 'new'`, true},
		{MySQL, `create or replace user x`, true},
		{MySQL, `/*M!100000 alter user */ x identified by 'new'`, true},
		{MySQL, `grant select on *.* to x identified by 'new'`, true},
		{MySQL, `select 'it\'s; create user x'`, false},
		{MySQL, "create table `user` (password text)", false},
	} {
		s := ReadSQL(t.Context(), c.text, c.dialect)
		if forbidden := s.Forbidden != ""; forbidden != c.forbidden || forbidden && strings.Contains(s.Text, "new") {
			t.Errorf("%s is read as %+v", c.text, s)
		}
	}
}

func FuzzReadSQL(f *testing.F) {
	for _, seed := range []string{"select 'a\\", "/*!5", "do $$ begin alter role a login; end $$", "# x\n--"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, dialect := range []Dialect{PostgresSQL, MySQL} {
			if s := ReadSQL(t.Context(), text, dialect); s.Forbidden == "" && s.Text != text {
				t.Errorf("%q is logged as %q", text, s.Text)
			}
			if ReadSQL(t.Context(), "create user x;"+text, dialect).Forbidden == "" {
				t.Errorf("%q hides the statement before it", text)
			}
		}
	})
}

// Each of these would take minutes if time grew with the square of the length.
func TestManyBodiesAreReadInLinearTime(t *testing.T) {
	var nested strings.Builder
	for i := range 300_000 {
		fmt.Fprintf(&nested, "do $t%d$ ", i)
	}
	for _, text := range []string{strings.Repeat("create function f() as $$ select 1 $$;", 400_000), nested.String()} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		s := ReadSQL(ctx, text+"; create user x", PostgresSQL)
		cancel()
		if !strings.Contains(s.Forbidden, "make a login") {
			t.Errorf("%.40s: %q", text, s.Forbidden)
		}
	}
}

func TestReadingStopsWithItsConnection(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	read := 0
	for range Statements(ctx, "select 1; select 2; select 3", PostgresSQL) {
		read++
		cancel()
	}
	if read != 1 || ReadSQL(ctx, "select 1", PostgresSQL).Forbidden == "" {
		t.Errorf("read %d statements, or let an unread one pass", read)
	}
}
