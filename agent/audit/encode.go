package audit

import (
	"encoding/json"
	"strconv"
	"time"

	"clawagent/internal/printable"
)

// Every request waits for its record, so records are encoded by appending. The result is
// that of json.Marshal, but for the place of the stamp's fields.

// appendStamp starts a record's line with what the log itself fills in.
func appendStamp(line []byte, r *Record) []byte {
	line = strconv.AppendInt(append(line, `{"v":`...), int64(r.Version), 10)
	line = strconv.AppendUint(append(line, `,"seq":`...), r.Seq, 10)
	line = append(r.Time.AppendFormat(append(line, `,"ts":"`...), time.RFC3339Nano), '"')
	if r.Account != "" {
		line = appendText(append(line, `,"account":`...), r.Account)
		line = appendText(append(line, `,"machine":`...), r.Machine)
	}
	return line
}

// appendColumns adds the rest of a record, and leaves the object open.
func appendColumns(line []byte, r *Record) []byte {
	o := object(line)
	o = appendText(o.key("session"), r.Session)
	o = appendText(o.key("kind"), string(r.Kind))
	o.text("event", r.Event)
	o.text("name", r.Name)
	o.text("program", r.Program)
	o.text("profile", r.Profile)
	o.text("parent", r.Parent)
	o.flag("tainted", r.Tainted)
	o.text("decision", r.Decision)
	o.text("rule", r.Rule)
	o.text("reason", r.Reason)
	o.text("missing", r.Missing)
	o.text("summary", r.Summary)
	o.list("credentials", r.Credentials)
	o.list("ops", r.Ops)
	o.text("tool", r.Tool)
	o.list("args", r.Args)
	o.text("cwd", r.Cwd)
	o.number("caller_pid", int64(r.CallerPID))
	o.text("caller_exe", r.CallerExe)
	o.text("method", r.Method)
	o.text("host", r.Host)
	o.text("path", r.Path)
	o.number("status", int64(r.Status))
	o.text("user", r.User)
	o.text("key", r.Key)
	o.text("agent", r.Agent)
	o.list("classes", r.Classes)
	o.text("approval", r.Approval)
	o.text("by", r.By)
	o.text("run", r.Run)
	if r.Request != 0 {
		o = strconv.AppendUint(o.key("request"), r.Request, 10)
	}
	if r.ExitCode != nil {
		o = strconv.AppendInt(o.key("exit_code"), int64(*r.ExitCode), 10)
	}
	o.flag("timeout", r.Timeout)
	if r.DurationMS != nil {
		o = strconv.AppendInt(o.key("duration_ms"), *r.DurationMS, 10)
	}
	o.number("output_bytes", r.OutputBytes)
	o.text("output_hash", r.OutputHash)
	o.text("hint", r.Hint)
	return o
}

// An object is JSON that is still open. Its methods add a member, unless the value is empty.
type object []byte

func (o *object) key(name string) []byte {
	return append(append(append(*o, `,"`...), name...), `":`...)
}

func (o *object) text(name, value string) {
	if value != "" {
		*o = appendText(o.key(name), value)
	}
}

func (o *object) number(name string, value int64) {
	if value != 0 {
		*o = strconv.AppendInt(o.key(name), value, 10)
	}
}

func (o *object) flag(name string, value bool) {
	if value {
		*o = append(o.key(name), "true"...)
	}
}

func (o *object) list(name string, values []string) {
	if len(values) == 0 {
		return
	}
	*o = o.key(name)
	separator := byte('[')
	for _, value := range values {
		*o = appendText(append(*o, separator), value)
		separator = ','
	}
	*o = append(*o, ']')
}

// appendText leaves any text that needs an escape to the library.
func appendText(line []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			encoded, _ := json.Marshal(text)
			return append(line, printable.JSON(encoded)...)
		}
	}
	return append(append(append(line, '"'), text...), '"')
}
