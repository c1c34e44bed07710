package main

import (
	"encoding/json"
	"errors"
	"os"

	"clawagent/agent/audit"
	"clawagent/proto"
)

// errLogHidden keeps a log that a sandbox hides from passing for an empty one.
var errLogHidden = errors.New("a session cannot read the audit log; run this in a terminal of your own")

func logHidden() bool {
	_, err := os.Stat(audit.UserFiles().Head)
	return err != nil && os.Getenv(proto.EnvSession) != ""
}

// ownRefusal asks the daemon for the last refusal of the session that we are in.
func ownRefusal() ([]audit.Record, error) {
	client, err := proto.DialSession()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var answer proto.Because
	if _, err := client.Call(proto.Why{}, &answer); err != nil || answer.Record == nil {
		return nil, err
	}
	var record audit.Record
	err = json.Unmarshal(answer.Record, &record)
	return []audit.Record{record}, err
}
