package main

import (
	"encoding/json"
	"errors"
	"os"

	"clawagent/agent/audit"
	"clawagent/proto"
)

// errLogHidden keeps a log that a sandbox hides from passing for an empty one.
var errLogHidden = errors.New("a session cannot read the audit log or the receipts; run this in a terminal of your own")

func logHidden() bool {
	_, err := os.Stat(audit.UserFiles().Head)
	return err != nil && os.Getenv(proto.EnvSession) != ""
}

// ownRefusal asks the daemon for the dead ends of the session that we are in.
func ownRefusal() ([]audit.Record, error) {
	client, err := proto.DialSession()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var answer proto.Because
	if _, err := client.Call(proto.Why{}, &answer); err != nil {
		return nil, err
	}
	var records []audit.Record
	for _, text := range []json.RawMessage{answer.Record, answer.Ports} {
		if text == nil {
			continue
		}
		var record audit.Record
		if err := json.Unmarshal(text, &record); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}
