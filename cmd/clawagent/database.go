package main

import (
	"context"

	"clawagent/agent/setup"
	"clawagent/backends"
)

// readDatabase reads the URL for `init --database`. With no name there is none.
func readDatabase(name string) (db *setup.Database, err error) {
	if name == "" {
		return nil, nil
	}
	err = withStore(func(ctx context.Context, _ backends.Store) error {
		text, err := readSecret(ctx, "URL of the database")
		if err == nil {
			db, err = setup.ParseDatabase(name, text)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	db.Store = func(name, password string) error {
		return withStore(func(ctx context.Context, store backends.Store) error {
			if err := store.Set(ctx, name, password); err != nil {
				return err
			}
			changed("stored " + name)
			return nil
		})
	}
	return db, nil
}
