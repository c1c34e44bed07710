package hook

import (
	"strconv"

	"clawagent/proto"
)

// A request is the JSON of a proto.Hook.
type request []byte

func (request) Kind() string                   { return proto.Hook{}.Kind() }
func (r request) MarshalJSON() ([]byte, error) { return r, nil }

// encode is json.Marshal for one type. That would first study the struct, anew
// in each process, which is a twentieth of what a call adds to a program's start.
func encode(h proto.Hook) request {
	text := make([]byte, 0, smallEvent) // each size that it grew through would cost a fresh page
	text = append(append(text, `{"host":`...), quote(h.Host)...)
	text = append(append(text, `,"tool":`...), quote(h.Tool)...)
	text = append(append(text, `,"dir":`...), quote(h.Dir)...)
	text = strconv.AppendBool(append(text, `,"after":`...), h.After)
	text = strconv.AppendBool(append(text, `,"can_ask":`...), h.CanAsk)
	text = strconv.AppendInt(append(text, `,"within":`...), int64(h.Within), 10)
	if len(h.Input) > 0 {
		text = append(append(text, `,"input":`...), h.Input...)
	}
	if len(h.Output) > 0 {
		text = append(append(text, `,"output":`...), h.Output...)
	}
	return append(text, '}')
}
