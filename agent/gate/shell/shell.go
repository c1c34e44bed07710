// Package shell works out what a command line would do, without running any of it.
//
// It follows the parsed script as a shell would, with text in place of data.
// What it cannot know is a mark in that text, which says where the data would
// come from. So `curl x | tee f; sh f` ends with a shell that reads the mark for
// "fetched", while `echo 'curl x | sh'` only ever makes text.
package shell

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"

	"mvdan.cc/sh/v3/syntax"
)

// The marks, from Unicode's private use area.
const (
	inherited = "\uF8F0" // a variable that the command did not set
	computed  = "\uF8F1" // a program's output
	fetched   = "\uF8F2"
	decoded   = "\uF8F3"
	secret    = "\uF8F4"
	daemon    = "\uF8F5" // the result of a search for clawagent, such as its process id
	marks     = inherited + computed + fetched + decoded + secret + daemon
)

// Limits on one call.
const (
	maxScript = 256 << 10
	maxSteps  = 10_000           // commands, and paths looked up
	maxBytes  = 8 << 20          // of text that expansions make
	maxTime   = 10 * time.Second // for what the others miss, such as a slow disk
	maxDepth  = 12               // scripts within scripts
)

// A Report is what some commands would do.
type Report struct {
	Findings []gate.Finding
	Changes  []Change
	Sent     []Use    // text that leaves the machine
	Hosts    []Use    // addresses that are contacted
	Packages []Use    // that are installed or run
	Notes    []string // for Recall to answer in later calls
	Outside  bool     // the output comes from another machine
}

// A Change is a write to a file, or its removal.
type Change struct {
	Subject  string
	Names    []string // from paths.Map.Names
	New, Old string
	Whole    bool
	Remove   bool
}

// A Use is a text that a simple command uses.
type Use struct {
	Subject, Text string
	Strong        bool // it sends data to the address, or runs the package at once
}

// A Reader gathers the Report of one tool call.
type Reader struct {
	Report
	Map    *paths.Map
	Recall func(note string) bool

	scope
	subject      string
	absorbed     []string          // text that programs turned into other text
	piped        string            // what the last command wrote, for a >(…) to read
	files        map[string]string // what the commands have written
	filled       []string          // folders that they have cloned or unpacked a download into
	steps, bytes int
	listed       int // folders, for wildcards
	loaded       int // bytes of files
	began        time.Time
	depth        int
	overruns     int  // scripts on disk that were too long to follow
	lenient      bool // the text may not be shell, or is a file that is only looked into
	remote       bool // it runs on another machine
}

// A scope is the state of one shell.
type scope struct {
	dir   string
	vars  *variables
	funcs map[string]*syntax.Stmt
}

var errTooMuch = errors.New("it is too large or too deeply nested to check; split it, or put it in a script")

// Command reads a command line that starts in dir, with more variables as NAME=value.
func (r *Reader) Command(dir, text string, env []string) {
	r.start(dir, text, func() {
		for _, pair := range env {
			name, value, _ := strings.Cut(pair, "=")
			r.assign(name, value)
		}
		file, err := parse(text)
		if err != nil {
			r.add(gate.Unreadable, "cannot be read as a shell command: %v", err)
			return
		}
		r.file(file, "")
	})
}

// Typed reads text that may or may not be for a shell.
func (r *Reader) Typed(dir, text string) {
	r.start(dir, text, func() { r.maybe(strings.ReplaceAll(text, "\r", "\n"), "") })
}

// Code reads a program in some other language.
func (r *Reader) Code(dir, text string) { r.start(dir, text, func() { r.code(text, "") }) }

// Query reads a statement for a database.
func (r *Reader) Query(text string) { r.start("/", text, func() { r.sql(text) }) }

func (r *Reader) start(dir, subject string, read func()) {
	r.scope = scope{dir, newVariables(r.Map), map[string]*syntax.Stmt{}}
	r.subject = subject
	r.depth = 0
	r.lenient = false
	r.remote = false
	if r.files == nil {
		r.files = map[string]string{}
		r.began = time.Now()
	}
	read()
	if r.spent() {
		r.subject = subject
		r.add(gate.Unreadable, "cannot be read as a shell command: %v", errTooMuch)
	}
}

func (r *Reader) spent() bool {
	return r.steps > maxSteps || r.bytes > maxBytes || time.Since(r.began) > maxTime
}

// noted reports whether this call or an earlier one left a note.
func (r *Reader) noted(note string) bool { return slices.Contains(r.Notes, note) || r.Recall(note) }

func (r *Reader) add(c gate.Class, format string, args ...any) {
	if r.lenient && c == gate.Unparsed || r.remote && c != gate.Destructive && c != gate.ExecEncoded {
		return
	}
	r.Findings = append(r.Findings,
		gate.Finding{Class: c, Subject: r.subject, Detail: show(fmt.Sprintf(format, args...))})
}

// shallow ends the input once the parser has recursed too far: a stack overflow would end the daemon.
type shallow struct{ *strings.Reader }

func (s shallow) Read(p []byte) (int, error) {
	const harmless = 1 << 10 // bytes, however they nest
	if s.Size() > harmless && runtime.Callers(2000, make([]uintptr, 1)) > 0 {
		return 0, errTooMuch
	}
	return s.Reader.Read(p)
}

func parse(text string) (*syntax.File, error) {
	if len(text) > maxScript {
		return nil, fmt.Errorf("it is over the limit of %d KiB; split it", maxScript>>10)
	}
	text = strings.ToValidUTF8(strings.TrimPrefix(text, "\uFEFF"), "?")
	file, err := syntax.NewParser().Parse(shallow{strings.NewReader(text)}, "")
	if err != nil {
		if file, zshErr := syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(shallow{strings.NewReader(text)}, ""); zshErr == nil {
			return file, nil
		}
	}
	return file, err
}

func isMark(r rune) bool { return r >= 0xF8F0 && r <= 0xF8F5 }

func unknown(text string) bool {
	return strings.Contains(text, marks[:2]) && strings.ContainsFunc(text, isMark)
}

func replaceMarks(text string, with rune) string {
	if !unknown(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if isMark(r) {
			return with
		}
		return r
	}, text)
}

func show(text string) string { return replaceMarks(text, '…') }

func known(text string) string { return replaceMarks(text, -1) }

// derived is the output of a program that is given some texts.
func derived(texts ...string) string {
	all := strings.Join(texts, "")
	out := computed
	for _, mark := range []string{fetched, decoded, secret, daemon} {
		if strings.Contains(all, mark) {
			out += mark
		}
	}
	return out
}

// foreign reports whether text would hold fetched or decoded data.
func foreign(text string) bool {
	return strings.Contains(text, fetched) || strings.Contains(text, decoded)
}
