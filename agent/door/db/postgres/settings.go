package postgres

import (
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/door/db"
)

// harmless are the settings that a client may give as it connects. Drivers send them unasked.
var harmless = strings.Fields(`application_name bytea_output client_encoding client_min_messages datestyle
	default_transaction_isolation default_transaction_read_only extra_float_digits geqo
	idle_in_transaction_session_timeout idle_session_timeout intervalstyle jit lock_timeout search_path
	standard_conforming_strings statement_timeout timezone transaction_timeout work_mem`)

// settingsOf returns those of a client's start-up parameters that go on to the server.
func settingsOf(parameters map[string]string, server db.Server) (map[string]string, error) {
	given, err := parseOptions(parameters["options"])
	if err != nil {
		return nil, err
	}
	for name, value := range parameters {
		given[strings.ToLower(name)] = value
	}
	delete(given, "options")
	settings := map[string]string{}
	for name, value := range given {
		switch {
		case name == "user" && value == server.User:
		case name == "database" && (value == server.Database.Database || value == ""):
		case name == "replication" && slices.Contains([]string{"false", "off", "no", "0"}, value):
		case name == "user" || name == "database":
			return nil, fmt.Errorf("the config fixes the user (%s) and the database (%s); use the URL as it is",
				server.User, server.Database.Database)
		case slices.Contains(harmless, name):
			settings[name] = value
		default:
			return nil, fmt.Errorf("the start-up option %.64q is not passed on; leave it out, or use SET", name)
		}
	}
	return settings, nil
}

// parseOptions reads PGOPTIONS, as far as that is `-c name=value` or `--name=value`.
func parseOptions(options string) (map[string]string, error) {
	const escapedSpace = "\x00" // which no parameter can hold
	settings := map[string]string{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(options, `\ `, escapedSpace)) {
		if word == "-c" {
			continue
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return nil, fmt.Errorf("the start-up option %.64q is not passed on; write options as -c name=value", word)
		}
		name = strings.TrimPrefix(strings.TrimPrefix(name, "-c"), "--")
		settings[strings.ToLower(strings.ReplaceAll(name, "-", "_"))] = strings.ReplaceAll(value, escapedSpace, " ")
	}
	return settings, nil
}
