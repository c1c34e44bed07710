// Package stack spares a short-lived goroutine the cost of growing its stack step by step.
package stack

// This package imports nothing, so the main goroutine has its room before most others are set up.
func init() { Grow() }

// Grow gives the calling goroutine 32 KiB of stack. Call it first: each time a stack doubles, the runtime
// looks up and moves every frame that is on it, which took a tenth of what a hook call adds to a program's start.
func Grow() { frame(false) }

// frame asks for the room, and leaves it untouched.
//
//go:noinline
func frame(used bool) {
	if used {
		keep(&[24 << 10]byte{})
	}
}

//go:noinline
func keep(*[24 << 10]byte) {}
