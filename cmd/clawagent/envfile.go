package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"clawagent/agent/setup"
	"clawagent/backends"

	"golang.org/x/term"
)

// readEnvFile reads the file for `init --env-file`, and a line of stdin for each of its secrets. With no path there is none.
func readEnvFile(path string, say setup.Say) (*setup.EnvFile, error) {
	if path == "" {
		return nil, nil
	}
	f, err := setup.ReadEnvFile(path)
	if err != nil {
		return nil, err
	}
	f.Store = storeSecret
	if len(f.Secrets)+len(f.Others) == 0 {
		say("%s has no secret to store", path)
	}
	answers := bufio.NewScanner(os.Stdin)
	for i, secret := range f.Secrets {
		offer := "Enter leaves it out"
		if secret.Hosts != nil {
			offer = "Enter for " + strings.Join(secret.Hosts, " ") + "; - leaves it out"
		}
		fmt.Printf("Which hosts is %s for? (%s) ", secret.Variable, offer)
		if !answers.Scan() || !term.IsTerminal(0) {
			fmt.Println()
		}
		if answer := strings.TrimSpace(answers.Text()); answer == "-" {
			f.Secrets[i].Hosts = nil
		} else if answer != "" {
			f.Secrets[i].Hosts = strings.Fields(strings.ReplaceAll(answer, ",", " "))
		}
		if f.Secrets[i].Hosts == nil {
			say("  left %s out", secret.Variable)
		}
	}
	for _, name := range f.Others {
		say("left %s out, since only part of it is secret; give a database's URL to `clawagent init --database NAME`", name)
	}
	return f, nil
}

func storeSecret(name, value string) error {
	return withStore(func(ctx context.Context, store backends.Store) error {
		if err := store.Set(ctx, name, value); err != nil {
			return err
		}
		changed("stored " + name)
		return nil
	})
}
