package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"os"
	"sync"
	"time"

	"clawagent/proto"
	"clawagent/sandbox/stage"
)

// A Job is one kind of work, which turns an In into an Out. Both travel as gobs, since paths need not be UTF-8.
type Job[In, Out any] struct {
	name    string
	timeout time.Duration
}

// jobs has, by name, what the worker does for each kind.
var jobs = map[string]func(requests *gob.Decoder) (func(), error){}

// A reply comes before a job's result. There may be any number with only a notice first.
type reply struct {
	Notice string
	Done   bool
	Error  string // if set, no result follows
}

// Define makes a job. Call it for a package's variable, so that the worker knows the job too.
// A worker that has given no result after timeout is killed.
func Define[In, Out any](name string, timeout time.Duration, work func(In) (Out, error)) Job[In, Out] {
	jobs[name] = func(requests *gob.Decoder) (func(), error) {
		var in In
		err := requests.Decode(&in)
		return func() {
			if out, err := work(in); err != nil {
				send(reply{Done: true, Error: err.Error()})
			} else {
				send(reply{Done: true})
				send(result[Out]{out})
			}
		}, err
	}
	return Job[In, Out]{name, timeout}
}

// A result wraps an Out, which may be nil.
type result[Out any] struct{ Out Out }

// Run has a worker do the job. Its result is as hostile as what the job read.
func (j Job[In, Out]) Run(ctx context.Context, w *Worker, in In) (Out, error) {
	return j.Follow(ctx, w, in, func(string) {})
}

// Follow is Run, and passes on what the job says with Tell.
func (j Job[In, Out]) Follow(ctx context.Context, w *Worker, in In, told func(string)) (Out, error) {
	var last reply
	var got result[Out]
	err := w.do(ctx, j.timeout, func(p *process) error {
		if err := errors.Join(p.requests.Encode(j.name), p.requests.Encode(in)); err != nil {
			return err
		}
		for !last.Done {
			last = reply{}
			if err := p.replies.Decode(&last); err != nil {
				return err
			} else if last.Notice != "" {
				told(last.Notice)
			}
		}
		if last.Error != "" {
			return nil
		}
		return p.replies.Decode(&got)
	})
	if err == nil && last.Error != "" {
		err = errors.New(last.Error)
	}
	return got.Out, err
}

// Once does the job in a worker that ends with it.
func (j Job[In, Out]) Once(spec Spec, in In) (Out, error) {
	w := New(spec)
	defer w.Close()
	return j.Run(context.Background(), w, in)
}

// All that follows runs in the worker.

const rootFD = 3

// Root returns the root folder in the worker's Spec.
var Root = sync.OnceValue(func() *os.File { return os.NewFile(rootFD, "root") })

var replies struct {
	sync.Mutex
	*gob.Encoder
}

func send[T any](message T) {
	replies.Lock()
	err := replies.Encode(message)
	replies.Unlock()
	if err != nil {
		os.Exit(proto.StatusFailed)
	}
}

// Tell gives a line about its progress to whoever follows the job. It must be called before the job returns.
func Tell(notice string) { send(reply{Notice: notice}) }

// ServeIfInvoked must come first in the main function of a program that uses workers. In a worker it never returns.
func ServeIfInvoked() {
	if !stage.Invoked() {
		return
	}
	conn, err := stage.Enter()
	replies.Encoder = gob.NewEncoder(conn.Socket)
	for requests := gob.NewDecoder(conn.Socket.(*os.File)); err == nil; {
		var name string
		var work func()
		if err = requests.Decode(&name); err == nil {
			work, err = jobs[name](requests)
		}
		if err == nil {
			go work() // so that a worker whose caller has died stops in the middle of a job
		}
	}
	os.Exit(0)
}
