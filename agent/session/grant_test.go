package session

import (
	"encoding/json"
	"os"
	"testing"
	"time"
)

func TestSavedGrantsOpenLessThoseWhoseTimeIsUp(t *testing.T) {
	text, err := os.ReadFile("testdata/grants-v2.json")
	if err != nil {
		t.Fatal(err)
	}
	var st state
	if err := json.Unmarshal(text, &st); err != nil {
		t.Fatal(err)
	}
	grants := st.restore(time.Minute, nil)
	if len(grants) != 2 {
		t.Fatalf("got %+v", grants)
	}
	if host := grants[0]; host.String() != "egress a.test" || host.By != "ann" || host.session != "0123456789ab" {
		t.Errorf("got %+v", host)
	}
	if tool := grants[1]; tool.deadline != 2*time.Minute || tool.Config.Tools["t"].Binary != "/bin/true" {
		t.Errorf("got %+v", tool)
	}
}
