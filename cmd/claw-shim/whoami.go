package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"clawagent/proto"
)

func whoami(asJSON bool) error {
	client, err := proto.DialSession()
	if err != nil {
		return err
	}
	var s proto.Session
	if _, err := client.Call(proto.Whoami{}, &s); err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(s)
	}
	expires := fmt.Sprintf("%s (in %s)", s.ExpiresAt.Format(time.RFC3339), time.Until(s.ExpiresAt).Round(time.Second))
	if s.Renew {
		expires += ", renewed while claw-run lives"
	}
	for _, row := range [][2]string{
		{"session", s.ID}, {"name", s.Name}, {"profile", s.Profile}, {"parent", s.Parent}, {"expires", expires},
		{"tainted", fmt.Sprint(s.Tainted)}, {"workspace", s.Workspace},
		{"tools", strings.Join(s.Tools, " ")}, {"routes", strings.Join(s.Routes, " ")}, {"egress", strings.Join(s.Egress, " ")},
		{"ports", strings.Join(s.Ports, " ")}, {"publish", strings.Join(s.Publish, " ")},
		{"ssh", strings.Join(s.SSH, "; ")},
	} {
		if strings.ContainsFunc(row[1], func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }) {
			row[1] = strconv.Quote(row[1])
		}
		fmt.Printf("%-10s %s\n", row[0], cmp.Or(row[1], "-"))
	}
	return nil
}
