package hook

import (
	"strconv"

	"clawagent/proto"
)

// A request is a proto.Hook that encodes itself. Package json would first study the
// struct, anew in each process, and that is a twentieth of what a call adds to a program's start.
type request proto.Hook

func (r request) Kind() string { return proto.Hook(r).Kind() }

func (r request) MarshalJSON() ([]byte, error) {
	text := make([]byte, 0, smallEvent) // each size that it grew through would cost a fresh page
	text = append(append(text, `{"host":`...), quote(r.Host)...)
	text = append(append(text, `,"tool":`...), quote(r.Tool)...)
	text = append(append(text, `,"dir":`...), quote(r.Dir)...)
	text = strconv.AppendBool(append(text, `,"after":`...), r.After)
	text = strconv.AppendBool(append(text, `,"can_ask":`...), r.CanAsk)
	text = strconv.AppendInt(append(text, `,"within":`...), int64(r.Within), 10)
	if len(r.Input) > 0 {
		text = append(append(text, `,"input":`...), r.Input...)
	}
	if len(r.Output) > 0 {
		text = append(append(text, `,"output":`...), r.Output...)
	}
	return append(text, '}'), nil
}
