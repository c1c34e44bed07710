package hosts

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"clawagent/agent/setup/hosts/mirror"

	"github.com/pelletier/go-toml/v2"
)

// Redirect prepares the server's settings to run a tool's shim, or to leave its secret
// header to the proxy. Nothing is written until save is called.
func (s *MCPServer) Redirect(tool string) (save func() error, err error) {
	drop := [][]string{{"env"}, {"env_vars"}}
	set := mirror.Object{"command": tool}
	if s.Args != nil {
		set["args"] = s.Args // a session lacks the variables that they may name
	}
	if s.Command == "" {
		set = nil
		drop = [][]string{{"bearer_token_env_var"}}
		for header := range s.Secrets {
			for _, group := range []string{"headers", "http_headers", "env_http_headers"} {
				drop = append(drop, []string{group, header})
			}
		}
	}
	e, name := editOf(s.File)
	if filepath.Ext(name) == ".toml" {
		err = s.editTOML(e, set, drop)
	} else {
		err = s.editJSON(e, set, drop)
	}
	return func() error {
		_, err := e.commit()
		return err
	}, err
}

func (s *MCPServer) editJSON(e *edit, set mirror.Object, drop [][]string) error {
	d, err := e.open(filepath.Base(s.File))
	if err != nil {
		return err
	}
	for key, value := range set {
		d.set(value, slices.Concat(s.keys, []string{key})...)
	}
	for _, keys := range drop {
		d.unset(slices.Concat(s.keys, keys)...)
	}
	return d.save()
}

// editTOML writes the server's own tables anew, and leaves every other line as it is.
func (s *MCPServer) editTOML(e *edit, set mirror.Object, drop [][]string) error {
	text, settings, err := readSettings(s.File)
	if err != nil {
		return err
	}
	entry := mirror.At(settings, s.keys...)
	maps.Copy(entry, set)
	for _, keys := range drop {
		delete(mirror.At(entry, keys[:len(keys)-1]...), keys[len(keys)-1])
	}
	alone := mirror.Object{}
	maps.Copy(mirror.Ensure(alone, s.keys...), entry)
	tables, _ := toml.Marshal(alone)
	edited := s.replaceTables(text, strings.TrimPrefix(string(tables), "["+s.keys[0]+"]\n"))

	whole, _ := toml.Marshal(settings)
	want, _ := mirror.Parse(s.File, whole)
	if got, err := mirror.Parse(s.File, []byte(edited)); err != nil || !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s cannot be edited safely; write the server as a table, [%s], and run this again",
			s.File, strings.Join(s.keys, "."))
	}
	e.write(filepath.Base(s.File), edited)
	return nil
}

// replaceTables puts new tables where the first of the server's own was.
func (s *MCPServer) replaceTables(text, tables string) string {
	if strings.Contains(text, "\r\n") {
		tables = strings.ReplaceAll(tables, "\n", "\r\n")
	}
	var b strings.Builder
	if rest, ok := strings.CutPrefix(text, bom); ok {
		b.WriteString(bom)
		text = rest
	}
	ours := false
	var gap string // the comments and blank lines that may belong to the next table
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if header, err := mirror.Parse(s.File, []byte(line)); err == nil && strings.HasPrefix(trimmed, "[") {
			ours = mirror.At(header, s.keys...) != nil
		}
		switch {
		case !ours:
			b.WriteString(gap + line)
			gap = ""
		case trimmed == "" || trimmed[0] == '#':
			gap += line
		default:
			b.WriteString(tables)
			tables = ""
			gap = ""
		}
	}
	return b.String() + gap
}
