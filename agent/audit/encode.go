package audit

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"

	"clawagent/agent/printable"
)

// Every request waits for its record, so records are encoded by appending. The result is
// that of json.Marshal, but for the place of the stamp's fields.

// A column is a field of Record that its writer fills in.
type column struct {
	index     int
	key       string // such as ,"kind":
	omitEmpty bool
}

var columns = func() (list []column) {
	stamped := map[string]bool{"v": true, "seq": true, "ts": true, "account": true, "machine": true}
	for i, field := range reflect.VisibleFields(reflect.TypeFor[Record]()) {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !stamped[name] {
			list = append(list, column{i, `,"` + name + `":`, option == "omitempty"})
		}
	}
	return list
}()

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
	record := reflect.ValueOf(r).Elem()
	for _, c := range columns {
		value := record.Field(c.index)
		if c.omitEmpty && (value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0) {
			continue
		}
		line = appendValue(append(line, c.key...), value)
	}
	return line
}

func appendValue(line []byte, value reflect.Value) []byte {
	switch {
	case value.Kind() == reflect.String:
		return appendText(line, value.String())
	case value.CanInt():
		return strconv.AppendInt(line, value.Int(), 10)
	case value.CanUint():
		return strconv.AppendUint(line, value.Uint(), 10)
	case value.Kind() == reflect.Slice:
		separator := byte('[')
		for i := range value.Len() {
			line = appendValue(append(line, separator), value.Index(i))
			separator = ','
		}
		return append(line, ']')
	}
	encoded, _ := json.Marshal(value.Interface())
	return append(line, encoded...)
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
