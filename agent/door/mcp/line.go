package mcp

import (
	"bufio"
	"errors"
)

// ErrTooLong comes with the start of a line that has passed its limit.
var ErrTooLong = errors.New("the line is too long")

// ReadLine returns the next line, with its end.
func ReadLine(from *bufio.Reader, limit int) (line []byte, err error) {
	for {
		part, err := from.ReadSlice('\n')
		line = append(line, part...)
		if err != bufio.ErrBufferFull {
			return line, err
		}
		if len(line) > limit {
			return line, ErrTooLong
		}
	}
}
