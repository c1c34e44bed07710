package redis

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/tidwall/redcon"
)

var errMalformed = errors.New("this is not Redis's protocol")

// argumentCost is what an argument takes of the limit on a command, beside its bytes.
const argumentCost = 32

// readCommand returns a command's name and arguments, or none for an empty line. hold may refuse more bytes.
// redcon's own reader is not used for arrays, since it trusts the lengths that a client claims.
func readCommand(from *bufio.Reader, hold func(size int) error) ([]string, error) {
	line, err := readLine(from)
	if err != nil || len(bytes.TrimSpace(line)) == 0 {
		return nil, err
	}
	if line[0] != '*' {
		return parseInline(line)
	}
	count, ok := lengthIn(line)
	if !ok {
		return nil, errMalformed
	}
	var command []string
	for range count {
		if line, err = readLine(from); err != nil {
			return nil, err
		}
		size, ok := lengthIn(line)
		if !ok || line[0] != '$' || size < 0 {
			return nil, errMalformed
		}
		if err := hold(size + argumentCost); err != nil {
			return nil, err
		}
		argument := make([]byte, size+2)
		if _, err := io.ReadFull(from, argument); err != nil {
			return nil, err
		}
		command = append(command, string(argument[:size]))
	}
	return command, nil
}

func parseInline(line []byte) ([]string, error) {
	parsed, err := redcon.Parse(line)
	if err != nil {
		return nil, errMalformed
	}
	var command []string
	for _, argument := range parsed.Args {
		command = append(command, string(argument))
	}
	return command, nil
}

// readLine returns a line with its end. It holds until the next read.
func readLine(from *bufio.Reader) ([]byte, error) {
	line, err := from.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, errMalformed
	}
	return line, err
}

// lengthIn reads the number in a line such as "$5\r\n".
func lengthIn(line []byte) (int, bool) {
	n, err := strconv.ParseInt(string(bytes.TrimRight(line[1:], "\r\n")), 10, 32)
	return int(n), err == nil
}

// writeCommand writes a command anew, so that the server reads just what was judged.
func writeCommand(to io.Writer, command ...string) error {
	encoded := redcon.AppendArray(nil, len(command))
	for _, argument := range command {
		encoded = redcon.AppendBulkString(encoded, argument)
	}
	_, err := to.Write(encoded)
	return err
}

func writeError(to io.Writer, code, message string) error {
	_, err := to.Write(redcon.AppendError(nil, code+" "+message))
	return err
}
