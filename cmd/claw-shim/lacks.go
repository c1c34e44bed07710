package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"clawagent/proto"
	"clawagent/sandbox/stage"
)

// isLacking reports whether the stage put us on PATH in place of a program that needs what no session has.
func isLacking(name string) bool {
	_, err := os.Readlink(sessionFile(stage.Lacking + "/" + name))
	return err == nil && os.Getenv(proto.EnvSocket) != ""
}

// runLacking says why the real program is about to fail, puts that on record, and becomes it.
func runLacking(name string, args []string) error {
	_, noSocket := os.Stat("/var/run/docker.sock")
	hasEngine := name == "docker" && (noSocket == nil || os.Getenv("DOCKER_HOST") != "")
	if !hasEngine && len(args) > 0 && !slices.Contains(args, "--version") && !slices.Contains(args, "--help") {
		if client, err := proto.DialSession(); err == nil {
			_, err = client.Call(proto.Lacks{Program: name}, &proto.Done{})
			if refusal, ok := errors.AsType[*proto.Error](err); ok {
				fmt.Fprintln(os.Stderr, "clawagent:", refusal)
			}
			_ = client.Close()
		}
	}
	err := syscall.Exec(sessionFile(stage.Lacking+"/"+name), append([]string{name}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", name, err)
}
