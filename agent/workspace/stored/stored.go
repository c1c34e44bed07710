// Package stored keeps a value in a file: a line that names its format and version, then a gob.
// Unlike JSON, a gob keeps paths that are not UTF-8.
package stored

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"fmt"
	"os"

	"clawagent/internal/atomicfile"
)

// A Format is the first line of the files that hold a T.
type Format[T any] string

// Save replaces a file in one step.
func (f Format[T]) Save(path string, value *T) error {
	text := bytes.NewBufferString(string(f) + "\n")
	if err := gob.NewEncoder(text).Encode(value); err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(path, text.Bytes())
}

// Load reads a file. With an error it returns the zero value.
func (f Format[T]) Load(path string) (*T, error) {
	value := new(T)
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer file.Close()
	text := bufio.NewReader(file)
	if line, _ := text.ReadString('\n'); line != string(f)+"\n" {
		return value, fmt.Errorf("%s is damaged, or from a later clawagent", path)
	}
	if err := gob.NewDecoder(text).Decode(value); err != nil {
		return new(T), fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}
