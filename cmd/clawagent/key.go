package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// agreeByKey asks on the terminal, and takes one key for the answer. What was typed earlier does not count,
// nor does a terminal's reply to a session, which starts with an escape.
func agreeByKey(question string) bool {
	before, err := term.MakeRaw(0)
	if err != nil {
		return false
	}
	_ = unix.IoctlSetInt(0, unix.TCFLSH, unix.TCIFLUSH)
	fmt.Print(question + " [y/N] ")
	typed := make([]byte, 256)
	_, _ = os.Stdin.Read(typed)
	_ = term.Restore(0, before)
	fmt.Println()
	return typed[0] == 'y' || typed[0] == 'Y'
}
