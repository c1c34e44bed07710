// Package channel asks through a messaging service. It keeps the connection up, and matches buttons to prompts.
package channel

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"clawagent/agent/policy/approval/notify"
)

const (
	// connectWithin is how long a request waits for a channel that has only just been started.
	connectWithin = 5 * time.Second
	sendWithin    = 30 * time.Second

	firstRetry = 500 * time.Millisecond
	lastRetry  = 20 * time.Second
	// A connection that lasted for steadyAfter is made again with no growing pause.
	steadyAfter = time.Minute
)

// A Service is one way to reach a phone.
type Service interface {
	// Listen hears buttons until the connection fails or ctx ends.
	Listen(context.Context, Listener) error
	// Send shows a message, and returns the way to put an outcome in place of its buttons.
	Send(context.Context, Message) (Update, error)
	// Inspect tries what Listen and Send do not need, but an answer does. A warning is about what works, unsafely.
	Inspect(context.Context) (warning string, err error)
}

// An Update says how a message's question ended.
type Update func(ctx context.Context, outcome string) error

// A Listener is told what a Service hears.
type Listener interface {
	// Up is called once answers can arrive.
	Up()
	// Pressed takes a button's value, from someone who may answer. Its error is for them.
	Pressed(value, who string) error
}

// A Message is plain text, and the buttons in the order of their importance.
type Message struct {
	ID, Title, Text string
	Buttons         []Button
}

// A Button sends its value back when it is pressed.
type Button struct{ Label, Value string }

// A Queue has the prompts.
type Queue interface {
	Open() []notify.Prompt
	Offer(context.Context, notify.Notifier)
}

// Settings describe a Service.
type Settings struct {
	Via notify.Via
	// Audience names those who can read it. Buttons that were sent to another audience do not count.
	Audience string
	// Room is how many bytes of a request a message can show.
	Room int
}

// A Channel is a notify.Notifier for a Service.
type Channel struct {
	Settings
	service Service
	queue   Queue
	life    context.Context

	tried  chan struct{} // closed when the first attempt to connect is over
	settle func()

	mu      sync.Mutex
	problem error // nil while it is up
	hangUp  context.CancelCauseFunc
}

// New returns a channel that lasts until life ends. It is down until Run is called.
func New(life context.Context, queue Queue, service Service, s Settings) *Channel {
	c := &Channel{Settings: s, service: service, queue: queue, life: life, tried: make(chan struct{})}
	c.settle = sync.OnceFunc(func() { close(c.tried) })
	c.problem = errors.New("it has not answered yet")
	return c
}

// Run connects, and again whenever the connection is lost.
func (c *Channel) Run() {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		began := time.Now()
		c.listen()
		if time.Since(began) > steadyAfter {
			pause = firstRetry
		}
		select {
		case <-c.life.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *Channel) listen() {
	ctx, hangUp := context.WithCancelCause(c.life)
	c.mu.Lock()
	c.hangUp = hangUp
	c.mu.Unlock()
	hangUp(c.service.Listen(ctx, c))
	c.setProblem(context.Cause(ctx))
}

func (c *Channel) setProblem(problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problem = problem
	c.settle()
}

// Up implements Listener.
func (c *Channel) Up() {
	c.setProblem(nil)
	c.queue.Offer(c.life, c)
}

// Pressed implements Listener. A prompt that is settled is no longer open, so each value is good once.
func (c *Channel) Pressed(value, who string) error {
	for _, p := range c.queue.Open() {
		_, choices, _ := p.Fit(c.Room)
		for _, choice := range choices {
			if hmac.Equal([]byte(value), []byte(p.Proof(c.Audience, choice))) && c.life.Err() == nil {
				return p.Answer(choice, notify.By{Via: c.Via, Who: who})
			}
		}
	}
	return errors.New("this no longer awaits an answer")
}

// Absence explains to a session why nobody was asked here.
func (c *Channel) Absence() error { return c.Via.Down() }

// Problem returns why the channel is down, or nil.
func (c *Channel) Problem() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.problem
}

func (c *Channel) awaitFirstAttempt(ctx context.Context) {
	select {
	case <-c.tried:
	case <-ctx.Done():
	case <-time.After(connectWithin):
		c.settle() // only the first request waits for a server that hangs
	}
}

// Reachable implements notify.Notifier.
func (c *Channel) Reachable(ctx context.Context, _ notify.Prompt) bool {
	c.awaitFirstAttempt(ctx)
	return c.Problem() == nil
}

// Ask implements notify.Notifier. A message that was sent still counts while the
// connection is down, since the service keeps a pressed button until we are back.
func (c *Channel) Ask(ctx context.Context, p notify.Prompt) error {
	text, choices, _ := p.Fit(c.Room)
	m := Message{ID: p.ID, Title: p.Title(), Text: text}
	for _, choice := range choices {
		m.Buttons = append(m.Buttons, Button{notify.Label(choice), p.Proof(c.Audience, choice)})
	}
	update, err := c.send(m)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hangUp(err) // what is still open is offered again with the next connection
		c.problem = err
		return c.Via.Down()
	}
	select {
	case <-ctx.Done():
	case <-c.life.Done():
		return fmt.Errorf("approvals.%s has been changed", c.Via)
	}
	if outcome := notify.OutcomeOf(ctx); outcome != "" {
		ctx, cancel := context.WithTimeout(c.life, sendWithin)
		defer cancel()
		_ = update(ctx, outcome) // its buttons are dead either way
	}
	return nil
}

// send is not cut short by an answer, or the message could arrive and keep its buttons.
func (c *Channel) send(m Message) (Update, error) {
	ctx, cancel := context.WithTimeout(c.life, sendWithin)
	defer cancel()
	return c.service.Send(ctx, m)
}

// Test sends a message that asks nothing.
func (c *Channel) Test(ctx context.Context) (warning string, err error) {
	c.awaitFirstAttempt(ctx)
	if _, err := c.send(Message{Title: "clawagent doctor", Text: "This is a test. Requests will appear here."}); err != nil {
		return "", err
	}
	if err := c.Problem(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, sendWithin)
	defer cancel()
	return c.service.Inspect(ctx)
}

// MaxReply bounds what is read of one reply.
const MaxReply = 4 << 20

// An Access is a Service's way to its server.
type Access struct {
	// Send makes one request. It follows no redirect, and its errors hold no URL.
	Send func(*http.Request) (*http.Response, error)
	// Token is asked for each request, so that a lock or a new value counts. It returns "" if there is none.
	Token func(context.Context) (string, error)
}

// Post prepares a request with a JSON body.
func Post[T any](ctx context.Context, url string, body T) (*http.Request, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // the escapes would count towards the server's limit
	if err := encoder.Encode(body); err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, &text)
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	return r, nil
}
