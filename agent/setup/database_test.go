package setup

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestNoSettingOfADatabaseURLIsDroppedSilently(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://u:hidden@h/d?options=-c%20default_transaction_read_only%3Don": "options: -c default_transaction_read_only=on",
		"postgres://u:hidden@h/d?schema=shop":                                     "schema: shop",
		"postgres://u:hidden@h/d?channel_binding=require":                         "channel_binding=require is left out",
		"postgres://u:hidden@h/d?sslpassword=hidden":                              `"sslpassword" cannot be kept`,
		"postgres://u:hidden@h/d?sslmode=disable&ssl=true":                        `"ssl" cannot be kept`,
		"postgres://u:hidden@h/d?schema=a&schema=b":                               "twice",
		"postgres://u:hidden@h/d?schema=a;b":                                      "not a database's URL",
		"postgresql+asyncpg://u:hidden@h/d":                                       `driver "asyncpg"`,
		"mysql://u:hidden@localhost/d?tls=true":                                   "tls: verify",
		"mysql://u:hidden@h/d?tls=skip-verify":                                    "will be checked",
		"mysql://u:hidden@h/d?parseTime=true":                                     `parseTime: "true"`,
		"mysql://u:hidden@h/d?options=x":                                          `"options" cannot be kept`,
		"redis://:hidden@h?db=3":                                                  `database: "3"`,
	} {
		var got string
		if db, err := ParseDatabase("app", address); err != nil {
			got = err.Error()
		} else {
			block, _ := yaml.Marshal(db.block)
			got = string(block) + strings.Join(db.notes, "\n")
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s gives:\n%s", address, got)
		}
	}
}
