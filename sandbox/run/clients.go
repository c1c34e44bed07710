package run

import (
	"bytes"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/run/clients"
)

// setUpClients adds to the daemon's layout what depends on the user's variables and files, which only claw-run knows.
func (p *plan) setUpClients(layout *proto.Layout, contents []*os.File, dir string, env []string) ([]*os.File, error) {
	s := clients.Setup{
		Dir:   dir,
		User:  clients.Variables(env),
		Env:   clients.Variables(layout.Env),
		Files: map[string][]byte{},
	}
	const npmrc = "npmrc"
	bundle := filepath.Base(s.Env["SSL_CERT_FILE"])
	for _, name := range []string{bundle, npmrc} {
		i := slices.Index(layout.Files, name)
		if i < 0 {
			continue
		}
		text, err := io.ReadAll(io.NewSectionReader(contents[i], 0, math.MaxInt64))
		if err != nil {
			return nil, err
		}
		_ = contents[i].Close()
		contents = slices.Delete(contents, i, i+1)
		layout.Files = slices.Delete(layout.Files, i, i+1)
		s.Files[name] = text
	}
	if logins, ok := s.Files[npmrc]; ok { // npm reads only one file of global settings
		s.Files[npmrc] = append([]byte(p.npmSettings+"\n"), logins...)
	}
	if _, ok := s.Files[bundle]; ok {
		if err := s.Proxy(bundle, p.isPrivate() && !p.ShareNet); err != nil {
			return nil, err
		}
	}
	if patterns := p.ignoreHidden(); patterns != "" {
		s.GitIgnore(patterns)
	}
	for _, note := range s.Notes {
		warn("%s", note)
	}
	p.warnOfOwnProxy()

	layout.Env = nil
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		layout.Env = append(layout.Env, name+"="+s.Env[name])
	}
	for name, text := range s.Files {
		f, err := sys.Seal(name, bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		layout.Files = append(layout.Files, name)
		contents = append(contents, f)
	}
	return contents, nil
}
