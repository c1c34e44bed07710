// Package strictjson reads JSON that rules will judge. It refuses text that two parsers
// could read differently, since the server's reading is the one that takes effect.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMembers bounds an object whose keys are compared, and a batch.
const maxMembers = 1000

// A Value is JSON text that has been checked, or nil for a member that is absent.
type Value []byte

// An Object is the members of a JSON object.
type Object map[string]Value

type reader struct{ *jsontext.Decoder }

func open(data []byte) reader { return reader{jsontext.NewDecoder(bytes.NewBuffer(data))} }

// value returns the next value as a part of data, which the reader was opened on.
func (r reader) value(data []byte) (Value, error) {
	value, err := r.ReadValue()
	end := int(r.InputOffset())
	return data[end-len(value) : end : end], err
}

// Parse checks that data is one value, in UTF-8, with no key twice in any object.
func Parse(data []byte) (Value, error) {
	r := open(data)
	value, err := r.value(data)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return nil, errors.New("its JSON has a key twice in one object, and servers differ on which counts; send one")
	}
	if err != nil {
		return nil, errors.New("it is not valid JSON in UTF-8; correct it")
	}
	if _, err := r.ReadToken(); err != io.EOF {
		return nil, errors.New("more follows the end of its JSON; send one value")
	}
	return value, nil
}

// Absent reports whether a member was left out, or is null.
func (v Value) Absent() bool { return len(v) == 0 || v[0] == 'n' }

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return len(v) > 0 && v[0] == '[' }

// Text returns the value if it is a string.
func (v Value) Text() (text string, ok bool) {
	if len(v) == 0 || v[0] != '"' {
		return "", false
	}
	unquoted, err := jsontext.AppendUnquote(nil, v)
	return string(unquoted), err == nil
}

// Compact returns the value on one line, with no needless escape that could hide a word from a person.
func (v Value) Compact() string {
	value := jsontext.Value(v).Clone()
	_ = value.Format()
	return string(value)
}

// Batch returns an array's elements, or else the value alone.
func (v Value) Batch() ([]Value, error) {
	if !v.IsArray() {
		return []Value{v}, nil
	}
	var elements []Value
	for element := range v.Elements {
		if len(elements) == maxMembers {
			return nil, fmt.Errorf("its batch has more than %d elements; split it", maxMembers)
		}
		elements = append(elements, element)
	}
	if elements == nil {
		return nil, errors.New("its batch is empty; send a request")
	}
	return elements, nil
}

// Elements yields those of an array.
func (v Value) Elements(yield func(Value) bool) {
	if !v.IsArray() {
		return
	}
	r := open(v)
	_, _ = r.ReadToken()
	for r.PeekKind() != ']' {
		element, err := r.value(v)
		if err != nil || !yield(element) {
			return
		}
	}
}

// Object returns an object's members, or none for an absent value. Some servers ignore the case of a key,
// so it refuses two keys that differ only in that, and any other spelling of the keys that the caller will read.
func (v Value) Object(keys ...string) (Object, error) {
	if v.Absent() {
		return nil, nil
	}
	if v[0] != '{' {
		return nil, errors.New("its JSON has another value where an object belongs; correct it")
	}
	r := open(v)
	_, _ = r.ReadToken()
	object := Object{}
	for r.PeekKind() == '"' {
		token, err := r.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if len(object) == maxMembers {
			return nil, fmt.Errorf("its JSON has an object with more than %d keys; send fewer", maxMembers)
		}
		if err := object.distinct(name, keys); err != nil {
			return nil, err
		}
		if object[name], err = r.value(v); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func (o Object) distinct(name string, keys []string) error {
	const format = "its JSON has the key %.40q, which some servers take for %.40q; spell that one way"
	plain, _, _ := strings.Cut(name, "\x00")
	for _, key := range keys {
		if key != name && strings.EqualFold(key, plain) {
			return fmt.Errorf(format, name, key)
		}
	}
	for key := range o {
		if strings.EqualFold(key, plain) {
			return fmt.Errorf(format, name, key)
		}
	}
	return nil
}
