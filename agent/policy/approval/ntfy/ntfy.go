// Package ntfy asks on an ntfy topic. The buttons post to a second topic, which the daemon reads.
package ntfy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/policy/approval/channel"
	"clawagent/agent/policy/approval/notify"
)

const (
	// room keeps a message under ntfy's 4096 bytes, and its JSON under twice that.
	room       = 2000
	maxButtons = 3
	// silentFor is how long a stream may say nothing. The server sends a line every 45 s.
	silentFor   = 2 * time.Minute
	replyWithin = 20 * time.Second

	highPriority   = 4
	silentPriority = 1
)

type service struct {
	channel.Access
	server, topic string
	loopback      bool
	since         string // where the next stream starts
}

// New returns the channel for a topic.
func New(life context.Context, queue channel.Queue, c config.Ntfy, access channel.Access) *channel.Channel {
	whole := c.URL.URL.String()
	topic := path.Base(c.URL.URL.Path)
	s := &service{
		Access:   access,
		server:   strings.TrimSuffix(whole, topic),
		topic:    topic,
		loopback: c.URL.Loopback(),
		since:    "1h", // a button may have been pressed while no daemon ran
	}
	return channel.New(life, queue, s, channel.Settings{Via: notify.Ntfy, Audience: whole, Room: room})
}

func (s *service) answers() string { return s.topic + "-answers" }

// do makes a request with the daemon's token, and fails unless the server agrees.
func (s *service) do(r *http.Request) (*http.Response, error) {
	token, err := s.Token(r.Context())
	if err != nil {
		return nil, err
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := s.Access.Send(r)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server (%w); start it, or correct approvals.ntfy.url", err)
	}
	if reply.StatusCode == http.StatusOK {
		return reply, nil
	}
	_ = reply.Body.Close()
	if isRefusal(reply.StatusCode) {
		return nil, fmt.Errorf("the server answers %d; give approvals.ntfy.token the right to write %s and to read %s",
			reply.StatusCode, s.topic, s.answers())
	}
	return nil, unexpected(reply.StatusCode)
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func unexpected(status int) error {
	return fmt.Errorf("the server answers %d %s; check approvals.ntfy.url, and the server's log",
		status, http.StatusText(status))
}

// asStranger makes a request with no token, and reports whether the server allows it.
func (s *service) asStranger(ctx context.Context, method, target, body string) (allowed bool, err error) {
	r, err := http.NewRequestWithContext(ctx, method, s.server+target, strings.NewReader(body))
	if err != nil {
		return false, err
	}
	reply, err := s.Access.Send(r)
	if err != nil {
		return false, fmt.Errorf("cannot reach the server (%w); start it, or correct approvals.ntfy.url", err)
	}
	_ = reply.Body.Close()
	if reply.StatusCode != http.StatusOK && !isRefusal(reply.StatusCode) {
		return false, unexpected(reply.StatusCode)
	}
	return reply.StatusCode == http.StatusOK, nil
}

// checkClosed fails if a stranger can read a topic, and so could press its buttons.
func (s *service) checkClosed(ctx context.Context, topics ...string) error {
	ctx, cancel := context.WithTimeout(ctx, replyWithin)
	defer cancel()
	for _, topic := range topics {
		open, err := s.asStranger(ctx, http.MethodGet, topic+"/json?poll=1", "")
		if err != nil {
			return err
		}
		if open {
			return fmt.Errorf("anyone can read the topic %s, and so could answer; "+
				"close it with `ntfy access everyone %s deny` and `ntfy access everyone %s write-only`, or reserve it",
				topic, s.topic, s.answers())
		}
	}
	return nil
}

// Listen implements channel.Service.
func (s *service) Listen(ctx context.Context, listener channel.Listener) error {
	if !s.loopback {
		if err := s.checkClosed(ctx, s.topic, s.answers()); err != nil {
			return err
		}
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	silence := time.AfterFunc(replyWithin, func() { hangUp(errors.New("the server has gone silent")) })
	defer silence.Stop()
	stream := s.server + s.answers() + "/json?since=" + url.QueryEscape(s.since)
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, stream, nil)
	if err != nil {
		return err
	}
	reply, err := s.do(r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	lines := bufio.NewScanner(reply.Body)
	lines.Buffer(nil, channel.MaxReply)
	for lines.Scan() {
		silence.Reset(silentFor)
		var event struct{ ID, Event, Message string }
		if json.Unmarshal(lines.Bytes(), &event) != nil {
			return errors.New("the server does not answer as ntfy does; correct approvals.ntfy.url")
		}
		switch event.Event {
		case "open":
			listener.Up()
		case "message":
			s.since = event.ID
			// ntfy does not say who posted, and nobody reads a reply.
			_ = listener.Pressed(event.Message, "subscriber")
		}
	}
	return fmt.Errorf("the connection was lost (%w)", cmp.Or(context.Cause(ctx), lines.Err(), io.EOF))
}

type message struct {
	Topic    string   `json:"topic"`
	Sequence string   `json:"sequence_id,omitempty"` // a message replaces an earlier one that has the same
	Title    string   `json:"title"`
	Text     string   `json:"message"`
	Priority int      `json:"priority"`
	Actions  []action `json:"actions,omitempty"`
}

type action struct {
	Action string `json:"action"`
	Label  string `json:"label"`
	URL    string `json:"url"`
	Method string `json:"method"`
	Body   string `json:"body"`
	Clear  bool   `json:"clear"`
}

// Send implements channel.Service.
func (s *service) Send(ctx context.Context, m channel.Message) (channel.Update, error) {
	if !s.loopback { // it may have been opened since we connected
		if err := s.checkClosed(ctx, s.topic); err != nil {
			return nil, err
		}
	}
	question := message{Topic: s.topic, Sequence: m.ID, Title: m.Title, Text: m.Text, Priority: highPriority}
	for _, b := range m.Buttons[:min(len(m.Buttons), maxButtons)] {
		question.Actions = append(question.Actions, action{
			Action: "http", Label: b.Label, URL: s.server + s.answers(), Method: http.MethodPost, Body: b.Value, Clear: true,
		})
	}
	update := func(ctx context.Context, outcome string) error {
		text := outcome + "\n" + m.Text
		return s.publish(ctx, message{Topic: s.topic, Sequence: m.ID, Title: m.Title, Text: text, Priority: silentPriority})
	}
	return update, s.publish(ctx, question)
}

func (s *service) publish(ctx context.Context, m message) error {
	r, err := channel.Post(ctx, s.server, m)
	if err != nil {
		return err
	}
	reply, err := s.do(r)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

// Inspect implements channel.Service. A button carries no token, since the message would then hold it.
func (s *service) Inspect(ctx context.Context) (warning string, err error) {
	allowed, err := s.asStranger(ctx, http.MethodPost, s.answers(), "a test by clawagent doctor")
	if err != nil {
		return "", err
	}
	if !allowed {
		return "", fmt.Errorf("the buttons cannot post their answer; run `ntfy access everyone %s write-only`", s.answers())
	}
	if err := s.checkClosed(ctx, s.topic); err != nil {
		return err.Error(), nil
	}
	return "", nil
}
