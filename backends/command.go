package backends

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const tryByHand = "run it in a terminal to see why, since what it says may hold a secret"

// A command prints a secret.
type command []string

func parseCommand(text string) (command, error) {
	list, err := words(text)
	if err == nil && (len(list) == 0 || list[0] == "" || strings.Contains(list[0], "/") && !filepath.IsAbs(list[0])) {
		err = errors.New("command: must start with a program: a full path, or the name of one in a system folder")
	}
	return list, err
}

func (argv command) helper() helper { return helper{program: argv[0], setting: "the source"} }

func (argv command) fetch(ctx context.Context, c call) (secret, error) {
	value, err := argv.helper().run(ctx, c.Options, argv[1:]...)
	return secret{value: trim(value)}, advise(err, tryByHand)
}

// A file among the arguments may be a script, or if it is private, a key or the secret itself.
func (argv command) paths(Options) paths {
	p := paths{programs: []string{argv.helper().path()}}
	for _, arg := range argv[1:] {
		if _, value, ok := strings.Cut(arg, "="); ok && !filepath.IsAbs(arg) {
			arg = value
		}
		if info, err := os.Stat(arg); err == nil && !info.Mode().IsRegular() {
			continue
		} else if err == nil && info.Mode()&0o104 == 0 {
			p.files = append(p.files, arg)
		} else {
			p.programs = append(p.programs, arg)
		}
	}
	return p
}

// An execJSON is a program that prints a secret and its expiry.
type execJSON string

func (path execJSON) fetch(ctx context.Context, c call) (secret, error) {
	if _, err := os.Readlink(string(path)); err == nil {
		return secret{}, fmt.Errorf("%s is a symbolic link; name the program itself", path)
	}
	text, err := helper{program: string(path), timeout: 10 * time.Second}.run(ctx, c.Options)
	if err != nil {
		return secret{}, advise(err, tryByHand)
	}
	var reply struct {
		Value     string `json:"value"`
		ExpiresAt string `json:"expires_at"`
	}
	var expires time.Time
	if err = json.Unmarshal([]byte(trim(text)), &reply); err == nil && reply.ExpiresAt != "" {
		expires, err = time.Parse(time.RFC3339, reply.ExpiresAt)
	}
	if err != nil {
		return secret{}, fmt.Errorf(`%s must print JSON like {"value": "…", "expires_at": "2030-01-02T15:04:05Z"}`,
			path)
	}
	return secret{value: trim(reply.Value), expires: expires}, nil
}

func (path execJSON) paths(Options) paths { return paths{programs: []string{string(path)}} }
