package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"clawagent/agent/policy/rule"
	"clawagent/internal/strictjson"
)

// MaxList bounds a server's message that is searched for tools to hide. A longer one passes as it is.
const MaxList = 16 << 20

// HideTools returns a server's message without the tools whose calls are denied, or nil if it is no list of tools.
// This only spares the model a dead end: each call is still judged.
func HideTools(message []byte, denied func(rule.Op) bool) []byte {
	if !bytes.Contains(message, []byte(`"tools"`)) {
		return nil
	}
	value, err := strictjson.Parse(message)
	if err != nil {
		return nil
	}
	if !value.IsArray() {
		return hideIn(value, denied)
	}
	var batch [][]byte
	for element := range value.Elements {
		if changed := hideIn(element, denied); changed != nil {
			element = changed
		}
		batch = append(batch, element)
	}
	return []byte(array(batch).Compact())
}

func hideIn(message strictjson.Value, denied func(rule.Op) bool) []byte {
	members, _ := message.Object()
	result, _ := members["result"].Object()
	if !result["tools"].IsArray() {
		return nil
	}
	var kept [][]byte
	for tool := range result["tools"].Elements {
		described, _ := tool.Object()
		if name, _ := described["name"].Text(); !denied(rule.Op{Verb: "call", Object: name}) {
			kept = append(kept, tool)
		}
	}
	result["tools"] = array(kept)
	// The list is now this session's own.
	if result["cacheScope"] != nil {
		result["cacheScope"] = strictjson.Value(`"private"`)
	}
	members["result"] = object(result)
	return []byte(object(members).Compact())
}

func array(elements [][]byte) strictjson.Value {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

func object(members strictjson.Object) strictjson.Value {
	var pairs [][]byte
	for _, name := range slices.Sorted(maps.Keys(members)) {
		key, _ := json.Marshal(name)
		pairs = append(pairs, slices.Concat(key, []byte(":"), members[name]))
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}"))
}
