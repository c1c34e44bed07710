package call

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

const maxDepth = 64

// A field is a string in a JSON value, or a list of nothing but strings.
type field struct {
	key    string // the nearest one above it, folded
	name   string // that key as it is written
	depth  int
	values []string
	list   bool
}

// fields flattens JSON. It keeps repeated keys, since hosts differ on which one counts.
func fields(raw []byte) (all []field, keys []string, err error) {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.UseNumber()
	var value func(name, key string, depth int) error
	value = func(name, key string, depth int) error {
		token, err := d.Token()
		if text, ok := token.(string); ok {
			all = append(all, field{key: key, name: name, depth: depth, values: []string{text}})
		}
		open, nested := token.(json.Delim)
		if !nested {
			return err
		} else if depth == maxDepth {
			return errors.New("they are nested too deeply")
		}
		start := len(all)
		for d.More() {
			if open == '{' {
				if token, err = d.Token(); err != nil {
					return err
				}
				name, _ = token.(string)
				key = fold(name)
				keys = append(keys, name)
			}
			if err := value(name, key, depth+1); err != nil {
				return err
			}
		}
		if open == '[' {
			all = gather(all, start, field{key: key, depth: depth, list: true})
		}
		_, err = d.Token()
		return err
	}
	if err = value("", "", 0); errors.Is(err, io.EOF) && len(bytes.TrimSpace(raw)) == 0 {
		err = nil
	}
	return all, keys, err
}

// gather makes one field of those from start on, if they are the strings of one list.
func gather(all []field, start int, list field) []field {
	for _, f := range all[start:] {
		if f.list || f.depth != list.depth+1 {
			return all
		}
		list.values = append(list.values, f.values...)
	}
	if list.values == nil {
		return all
	}
	return append(all[:start], list)
}

// Text returns the strings and keys of a JSON value, a paragraph each, and looks
// into strings that are JSON themselves. What is not JSON is taken as it is.
func Text(raw []byte) string {
	var b strings.Builder
	writeText(&b, raw, 3)
	return b.String()
}

func writeText(b *strings.Builder, raw []byte, layers int) {
	all, keys, err := fields(raw)
	if err != nil {
		b.WriteString(strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace(string(raw)))
		return
	}
	for _, f := range all {
		for _, text := range f.values {
			if layers > 0 && isJSON(text) {
				writeText(b, []byte(text), layers-1)
			} else {
				b.WriteString(text)
				b.WriteByte('\n')
			}
		}
		b.WriteByte('\n')
	}
	b.WriteString(strings.Join(keys, "\n\n") + "\n\n")
}

func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && (text[0] == '{' || text[0] == '[') && json.Valid([]byte(text))
}
