package signin

import (
	"bytes"
	"encoding/json"
	"iter"
)

// maxDepth is how deep in a document a credential's field may be.
const maxDepth = 16

// A jsonString is a text that keys alone lead to, and where it is in its document, quotes included.
type jsonString struct {
	keys       []string
	value      string
	start, end int
}

// jsonStrings yields those of an object, up to where it breaks off.
func jsonStrings(text []byte) iter.Seq[jsonString] {
	return func(yield func(jsonString) bool) { walkObject(text, 0, nil, yield) }
}

func walkObject(text []byte, offset int, keys []string, yield func(jsonString) bool) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') || len(keys) == maxDepth {
		return true
	}
	for decoder.More() {
		token, _ := decoder.Token()
		key, ok := token.(string)
		var value json.RawMessage
		if !ok || decoder.Decode(&value) != nil {
			break
		}
		end := offset + int(decoder.InputOffset())
		field := jsonString{keys: append(keys[:len(keys):len(keys)], key), start: end - len(value), end: end}
		if value[0] == '{' && !walkObject(value, field.start, field.keys, yield) {
			return false
		}
		if value[0] == '"' && json.Unmarshal(value, &field.value) == nil && !yield(field) {
			return false
		}
	}
	return true
}
