package audit

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"clawagent/internal/printable"
)

// Every field is filled, so that one which is added later is tried too.
func FuzzEncodingIsThatOfTheLibrary(f *testing.F) {
	for _, seed := range []string{"", "plain", "<\"\\\n\x7f", "é\u202e\xff"} {
		f.Add(seed, int64(len(seed)))
	}
	f.Fuzz(func(t *testing.T, text string, number int64) {
		r := Record{Time: time.Unix(1e9, number%1e9).UTC()}
		for field, value := range reflect.ValueOf(&r).Elem().Fields() {
			switch {
			case field.Name == "Time", field.Name == "Account", field.Name == "Machine":
			case value.Kind() == reflect.String:
				value.SetString(text)
			case value.CanInt():
				value.SetInt(number)
			case value.CanUint():
				value.SetUint(uint64(number))
			case value.Kind() == reflect.Bool:
				value.SetBool(number > 0)
			case value.Kind() == reflect.Pointer:
				value.Set(reflect.New(field.Type.Elem()))
			default:
				value.Set(reflect.ValueOf([]string{text, text}[:min(len(text), 2)]))
			}
		}
		want, _ := json.Marshal(r)
		got := append(appendColumns(appendStamp(nil, &r), &r), '}')
		if string(got) != string(printable.JSON(want)) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}
