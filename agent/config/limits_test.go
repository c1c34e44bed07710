package config

import (
	"strings"
	"testing"

	"clawagent/proto"
)

func TestLimitsAreExtendedOneByOne(t *testing.T) {
	c := mustParse(t, "profiles: {a: {limits: {memory: 8GiB, tmp: 1G}}, b: {extends: a, limits: {tmp: 64KiB, cpus: 0.5}}}")
	if got, want := c.Profiles["b"].Limits.ForSandbox(), (proto.Limits{Memory: 8 << 30, CPUs: 0.5, Tmp: 64 << 10}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestALimitThatCouldNotWorkIsRefused(t *testing.T) {
	for limit, want := range map[string]string{
		"memory: 8":    "16MiB or more",
		"memory: 8iB":  "not a size",
		"processes: 0": "from 16",
		"cpus: all":    "not a number",
		"cpus: -1":     "from 0.01",
		"cpus: .nan":   "from 0.01",
		"tmp: 0":       "64KiB or more",
	} {
		if _, err := Parse("c.yaml", []byte("profiles: {a: {limits: {"+limit+"}}}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", limit, err, want)
		}
	}
}
