package mirror

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"clawagent/internal/userdir"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// An Object is a table of settings. What it holds is the host's business.
type Object = map[string]any

// At returns the object below o at a path of keys, or nil.
func At(o Object, path ...string) Object {
	for _, key := range path {
		o, _ = o[key].(Object)
	}
	return o
}

// Ensure is At, but puts an object in the place of anything else.
func Ensure(o Object, path ...string) Object {
	for _, key := range path {
		if At(o, key) == nil {
			o[key] = Object{}
		}
		o = At(o, key)
	}
	return o
}

// Parse reads TOML or JSON, by the file's name. Its error quotes nothing, since the text may hold a secret.
func Parse(name string, text []byte) (Object, error) {
	o := Object{}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if len(bytes.TrimSpace(text)) == 0 {
		return o, nil
	}
	if filepath.Ext(name) == ".toml" {
		if toml.Unmarshal(text, &o) != nil {
			return nil, errors.New("it is not valid TOML")
		}
		return o, nil
	}
	plain, err := hujson.Standardize(append(bytes.Clone(text), '\n'))
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	if err != nil || decoder.Decode(&o) != nil || o == nil {
		return nil, errors.New("it is not a valid JSON object")
	}
	return o, nil
}

func format(name string, o Object) ([]byte, error) {
	if filepath.Ext(name) == ".toml" {
		return toml.Marshal(o)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(o)
	return text.Bytes(), err
}

// Edit changes a settings file in the project's home, and writes it only if that made a difference.
// One that a session has left unreadable is set aside.
func (h Home) Edit(name string, change func(Object)) error {
	o, err := h.load(name)
	if err != nil {
		o = Object{}
	}
	if err != nil && h.has(name) {
		if err := h.setAside(name); err != nil {
			return err
		}
	}
	before, _ := format(name, o)
	change(o)
	after, err := format(name, o)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return h.write(name, after, 0o600)
}

// Limits on a settings file that a session can write, since the daemon reads it. The readers of TOML and of JSON with
// comments take a stack as deep as the text, or time by its square, and the writers repeat the way to each value.
const (
	maxMarks          = 20_000 // brackets, commas, dots and equals signs, wherever they stand
	maxPlainJSONMarks = 1_000_000
	maxWay            = 8 << 10 // the keys that lead to one value, and levelCost for each level
	levelCost         = 256
)

var errIntricate = errors.New("it has too many settings, or nests them too deeply")

func (h Home) load(name string) (Object, error) {
	text, err := h.read(name)
	if err != nil {
		return nil, err
	}
	marks := 0
	for _, mark := range []byte("[{,.=") {
		marks += bytes.Count(text, []byte{mark})
	}
	if marks > maxPlainJSONMarks || marks > maxMarks && (filepath.Ext(name) == ".toml" || !json.Valid(text)) {
		return nil, errIntricate
	}
	o, err := Parse(name, text)
	if err == nil && isTooDeep(o, maxWay) {
		return nil, errIntricate
	}
	return o, err
}

func isTooDeep(value any, room int) bool {
	if room < 0 {
		return true
	}
	object, _ := value.(Object)
	for key, member := range object {
		if isTooDeep(member, room-levelCost-len(key)) {
			return true
		}
	}
	list, _ := value.([]any)
	return slices.ContainsFunc(list, func(element any) bool { return isTooDeep(element, room-levelCost) })
}

// A Settings is a file that is mirrored key by key.
type Settings struct {
	From, To string
	// Pick removes what is not to be copied. It is also given what was copied last time.
	Pick func(now, last Object)
	// Context is whatever else the result of Pick depends on.
	Context string
	// Moved rewrites paths into the user's folder.
	Moved *strings.Replacer
}

// Merge mirrors a settings file without its secrets, and returns its text as it was copied.
func (m *Mirror) Merge(s Settings) (string, error) {
	previous := m.last.Settings[s.To]
	m.next.Settings[s.To] = previous
	last, _ := Parse(s.To, []byte(previous.Text))
	current, err := m.snapshot(s, last)
	if err != nil {
		m.leftOut(s.From, err)
		current = previous // a file that is being edited takes nothing away
	}
	m.next.Settings[s.To] = current
	if current.Text == "" && previous.Text == "" {
		return "", nil
	}
	if _, err := m.home.load(s.To); err != nil {
		last = nil
	} else if current.Text == previous.Text {
		return current.Text, nil
	}
	now, _ := Parse(s.To, []byte(current.Text))
	if err := m.home.Edit(s.To, func(have Object) { merge(have, last, now) }); err != nil {
		return "", fmt.Errorf("cannot write %s: %w", s.To, err)
	}
	return current.Text, nil
}

// snapshot reads the user's file, unless it is as it was.
func (m *Mirror) snapshot(s Settings, last Object) (snapshot, error) {
	path, err := m.source.resolve(s.From, "")
	if isMissing(err) {
		return snapshot{}, nil
	}
	if err != nil {
		return snapshot{}, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return snapshot{}, err
	}
	seen := stamp(info) + " " + m.source.Secrets.edition + " " + s.Context
	if previous := m.last.Settings[s.To]; previous.Stamp == seen {
		return previous, nil
	}
	text, err := readOriginal(path)
	if err != nil {
		return snapshot{}, err
	}
	now, err := Parse(s.From, text)
	if err != nil {
		return snapshot{}, err
	}
	if s.Pick != nil {
		s.Pick(now, last)
	}
	cleaner := scrubber{moved: s.Moved, known: m.source.Secrets.known}
	text, err = format(s.To, cleaner.object(now, nil))
	if len(cleaner.removed) > 0 {
		m.Note("the secrets in %s are left out (%s); to use one, give the profile a placeholder for it under env",
			userdir.Abbreviate(s.From), strings.Join(cleaner.removed, ", "))
	}
	return snapshot{Stamp: seen, Text: string(text)}, err
}

// merge does to have what the user has done to turn last into now.
func merge(have, last, now Object) {
	for key, value := range now {
		if old, had := last[key]; had && reflect.DeepEqual(old, value) {
			continue
		}
		if At(have, key) != nil && At(now, key) != nil {
			merge(At(have, key), At(last, key), At(now, key))
		} else {
			have[key] = value
		}
	}
	for key := range last {
		if _, kept := now[key]; !kept {
			delete(have, key)
		}
	}
}
