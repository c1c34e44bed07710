package redis

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"

	"clawagent/agent/door/db"
)

// In each command, the keys are the arguments that start with k.
func TestKeys(t *testing.T) {
	for line := range strings.Lines(`set k v ex 1
		del k1 k2
		mset k1 v k2 v
		msetex 2 k1 v k2 v ex 1
		blpop k1 k2 0
		bitop and k1 k2 k3
		lmove k1 k2 left right
		zunionstore k 2 k1 k2 weights 1 2
		blmpop 0 2 k1 k2 left
		eval script 1 k1 v
		xreadgroup group streams c count 1 streams k1 k2 0 0
		georadius k 0 0 1 m store k2
		object encoding k
		module.command k1 k2
		dbsize`) {
		command := strings.Fields(line)
		want := slices.DeleteFunc(slices.Clone(command[1:]), func(arg string) bool { return arg[0] != 'k' })
		if got := keysOf(command[0], command[1:]); !slices.Equal(got, want) {
			t.Errorf("%q has the keys %q", command, got)
		}
	}
}

func TestWhatIsNotListedAsks(t *testing.T) {
	for line, want := range map[string]string{
		"get k": "passes", "XGROUP create k g 0": "passes", "script load return(1)": "passes", "info": "passes",
		`eval redis.call('set',KEYS[1],'list') 1 k`: "passes", `eval redis.call("xinfo","stream",KEYS[1]) 1 k`: "passes",

		"added.later k": "asks", "client list": "asks", "client added-later": "asks", "client": "asks", "flushdb": "asks",
		"function load x": "asks", "client|id": "asks", `eval redis.pcall('FLUSHDB') 0`: "asks", "latency history x": "asks",

		"commandlog get 9 slow": "is refused", `eval server.call('slowlog','get') 0`: "is refused",
		`eval redis.call('select',1) 0`: "is refused", `eval redis.call('flushall') 0`: "is refused",
	} {
		got := "passes"
		if s := Read(strings.Fields(line), db.Server{}); s.Unsafe != "" {
			got = "is refused"
		} else if s.Unlisted {
			got = "asks"
		}
		if got != want {
			t.Errorf("%s %s", line, got)
		}
	}
}

// What we write of a command must read back as that command, since the server acts on what we write.
func FuzzCommand(f *testing.F) {
	for _, seed := range []string{
		"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "set \"a b\" 'c'\n", "*9999999999\r\n", "*1\r\n$9223372036854775807\r\n",
		"hello 3 auth a\r\n", "zunion 5 a\n", "xread streams\n",
	} {
		f.Add([]byte(seed))
	}
	parse := func(text []byte) ([]string, error) {
		return readCommand(bufio.NewReader(bytes.NewReader(text)), func(size int) error {
			if size > 1<<16 {
				return errMalformed
			}
			return nil
		})
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		command, err := parse(text)
		if err != nil || len(command) == 0 {
			return
		}
		if s := Read(command, db.Server{}); (s.Unsafe != "" || s.Unlisted) && len(s.Ops) == 0 {
			t.Errorf("%q has no operation for a rule to name", command)
		}
		splitLogin(command)
		var written bytes.Buffer
		_ = writeCommand(&written, command...)
		if again, err := parse(written.Bytes()); err != nil || !slices.Equal(again, command) {
			t.Errorf("%q comes back as %q, %v", command, again, err)
		}
	})
}
