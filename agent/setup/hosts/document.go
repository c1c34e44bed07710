package hosts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const bom = "\uFEFF"

// A document is a JSON file that is edited in place, so that the user's order,
// layout and comments stay. The first failure is kept for save to return.
type document struct {
	edit    *edit
	name    string
	text    string // as it was read
	root    hujson.Value
	touched bool
	err     error
}

// open reads a JSON file, or starts one. Its text goes through the filters first.
func (e *edit) open(name string, filters ...func(string) string) (*document, error) {
	d := &document{edit: e, name: name}
	var err error
	if d.text, err = e.read(name); err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(d.text, bom)
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	for _, filter := range filters {
		text = filter(text)
	}
	if d.root, err = hujson.Parse([]byte(text)); err != nil {
		// The parser's message quotes the file, which may hold a secret.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return nil, fmt.Errorf("%s is not valid JSON at %s; correct it there", d.path(), place)
	}
	return d, nil
}

func (d *document) path() string { return d.edit.path(d.name) }

func (d *document) save() error {
	if d.err != nil || !d.touched {
		return d.err
	}
	text := d.root.String()
	if strings.Contains(d.text, "\r\n") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	}
	if strings.HasPrefix(d.text, bom) {
		text = bom + text
	}
	if strings.TrimSpace(text) == "{}" && !isLink(d.path()) {
		text = ""
	}
	d.edit.write(d.name, text)
	return nil
}

// member finds a key. Of two with one name the last counts, as it does for the hosts.
func member(v *hujson.Value, key string) (*hujson.Object, int) {
	object, _ := v.Value.(*hujson.Object)
	for i := len(members(object)) - 1; i >= 0; i-- {
		if object.Members[i].Name.Value.(hujson.Literal).String() == key {
			return object, i
		}
	}
	return object, -1
}

func members(o *hujson.Object) []hujson.ObjectMember {
	if o == nil {
		return nil
	}
	return o.Members
}

// at returns the value below v at a path of keys, or nil.
func at(v *hujson.Value, path ...string) *hujson.Value {
	for _, key := range path {
		if v == nil {
			break
		}
		object, i := member(v, key)
		if i < 0 {
			return nil
		}
		v = &object.Members[i].Value
	}
	return v
}

func (d *document) get(path ...string) *hujson.Value { return at(&d.root, path...) }

// literal returns a string's text or the spelling of another scalar, and else "".
func literal(v *hujson.Value) string {
	if v == nil {
		return ""
	}
	l, _ := v.Value.(hujson.Literal)
	return l.String()
}

func elements(v *hujson.Value) []hujson.Value {
	if v != nil {
		if array, ok := v.Value.(*hujson.Array); ok {
			return array.Elements
		}
	}
	return nil
}

func newline(depth int) hujson.Extra { return hujson.Extra("\n" + strings.Repeat("  ", depth)) }

// encode lays a value out for its depth in the document.
func encode(value any, depth int) hujson.ValueTrimmed {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(strings.Repeat("  ", depth), "  ")
	_ = encoder.Encode(value)
	v, _ := hujson.Parse(text.Bytes())
	return v.Value
}

// assign changes v only if it means something else, since a host may have laid it out anew.
func (d *document) assign(v *hujson.Value, value hujson.ValueTrimmed) {
	meaning := func(v hujson.Value) (decoded any) {
		v = v.Clone()
		v.Standardize()
		_ = json.Unmarshal(v.Pack(), &decoded)
		return decoded
	}
	if !reflect.DeepEqual(meaning(*v), meaning(hujson.Value{Value: value})) {
		v.Value = value
		d.touched = true
	}
}

// ensure returns the value at a path. One that is missing is made, as initial.
func (d *document) ensure(initial any, path ...string) *hujson.Value {
	depth := len(path)
	if v := d.get(path...); v != nil {
		return v
	}
	object, ok := d.ensure(struct{}{}, path[:depth-1]...).Value.(*hujson.Object)
	if !ok {
		d.mistyped("an object", path[:depth-1])
		object = new(hujson.Object)
	}
	if len(object.Members) == 0 && len(object.AfterExtra) == 0 {
		object.AfterExtra = newline(depth - 1)
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: newline(depth), Value: hujson.String(path[depth-1])},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: encode(initial, depth)},
	})
	d.touched = true
	return at(&hujson.Value{Value: object}, path[depth-1])
}

func (d *document) mistyped(want string, path []string) {
	if d.err == nil {
		d.err = fmt.Errorf("%s: %q is not %s; correct or remove it", d.path(), "."+strings.Join(path, "."), want)
	}
}

func (d *document) set(value any, path ...string) {
	d.assign(d.ensure(value, path...), encode(value, len(path)))
}

// unset removes a key, and the objects above it that this leaves empty.
func (d *document) unset(path ...string) {
	if len(path) == 0 || d.get(path...) == nil {
		return
	}
	above := path[:len(path)-1]
	object, i := member(d.get(above...), path[len(above)])
	object.Members = slices.Delete(object.Members, i, i+1)
	d.touched = true
	if len(object.Members) == 0 && len(bytes.TrimSpace(object.AfterExtra)) == 0 {
		object.AfterExtra = nil
		d.unset(above...)
	}
}

// put makes value the one element of a list that is ours. It takes the place of
// the first that was, or goes at the end.
func (d *document) put(value any, ours func(hujson.Value) bool, path ...string) {
	array, ok := d.ensure([]string{}, path...).Value.(*hujson.Array)
	if !ok {
		d.mistyped("a list", path)
		return
	}
	depth := len(path) + 1
	if i := slices.IndexFunc(array.Elements, ours); i >= 0 {
		d.assign(&array.Elements[i], encode(value, depth))
		d.cut(array, i+1, ours)
		return
	}
	if len(array.Elements) == 0 && len(array.AfterExtra) == 0 {
		array.AfterExtra = newline(depth - 1)
	}
	array.Elements = append(array.Elements, hujson.Value{BeforeExtra: newline(depth), Value: encode(value, depth)})
	d.touched = true
}

// drop removes our elements from a list, and the list if they were all that it held.
func (d *document) drop(ours func(hujson.Value) bool, path ...string) {
	if list := d.get(path...); slices.ContainsFunc(elements(list), ours) {
		d.cut(list.Value.(*hujson.Array), 0, ours)
		if len(elements(list)) == 0 {
			d.unset(path...)
		}
	}
}

// cut removes our elements from an index on.
func (d *document) cut(array *hujson.Array, from int, ours func(hujson.Value) bool) {
	if slices.ContainsFunc(array.Elements[from:], ours) {
		array.Elements = array.Elements[:from+len(slices.DeleteFunc(array.Elements[from:], ours))]
		d.touched = true
	}
}
