// Package telegram asks through a bot, and polls for the buttons that are pressed.
package telegram

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"clawagent/agent/config"
	"clawagent/agent/policy/approval/channel"
	"clawagent/agent/policy/approval/notify"
)

const (
	// room keeps a message under Telegram's 4096 characters.
	room        = 2800
	pollSeconds = 50
	replyWithin = 20 * time.Second
	// pollAtMostEvery spares a server that answers a poll at once.
	pollAtMostEvery = 200 * time.Millisecond
	// maxToast is below the 200 characters that a reply to a button may have.
	maxToast = 180
)

type bot struct {
	channel.Access
	config config.Telegram
	offset int64 // of the first update that we have not had
}

// New returns the channel for a bot.
func New(life context.Context, queue channel.Queue, c config.Telegram, access channel.Access) *channel.Channel {
	audience := fmt.Sprint(c.URL.URL.String(), " ", c.Chat)
	settings := channel.Settings{Via: notify.Telegram, Audience: audience, Room: room}
	return channel.New(life, queue, &bot{Access: access, config: c}, settings)
}

// Listen implements channel.Service.
func (b *bot) Listen(ctx context.Context, listener channel.Listener) error {
	if err := b.poll(ctx, listener, 0); err != nil {
		return err
	}
	listener.Up()
	for pace := time.Tick(pollAtMostEvery); ; <-pace {
		if err := b.poll(ctx, listener, pollSeconds); err != nil {
			return err
		}
	}
}

func (b *bot) poll(ctx context.Context, listener channel.Listener, seconds int) error {
	within, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+replyWithin)
	defer cancel()
	request := getUpdates{Offset: b.offset, Timeout: seconds, Allowed: []string{"callback_query"}}
	updates, err := call[[]update](within, b, "getUpdates", request)
	for _, u := range updates {
		b.offset = u.ID + 1
		if u.Press != nil {
			b.pressed(ctx, listener, *u.Press)
		}
	}
	return err
}

func (b *bot) pressed(ctx context.Context, listener channel.Listener, press callbackQuery) {
	who := strconv.FormatInt(press.From.ID, 10)
	err := errors.New("your number, " + who + ", is not in approvals.telegram.users")
	if slices.Contains(b.config.Users, press.From.ID) {
		err = listener.Pressed(press.Data, who)
	}
	toast := answerCallbackQuery{ID: press.ID}
	if err != nil {
		toast.Text = notify.Shorten(err.Error(), maxToast)
	}
	ctx, cancel := context.WithTimeout(ctx, replyWithin)
	defer cancel()
	_, _ = call[bool](ctx, b, "answerCallbackQuery", toast) // it only stops the button's spinner
}

// Send implements channel.Service.
func (b *bot) Send(ctx context.Context, m channel.Message) (channel.Update, error) {
	question := b.message(m.Title, m.Text)
	for pair := range slices.Chunk(m.Buttons, 2) {
		var row []button
		for _, each := range pair {
			row = append(row, button{each.Label, each.Value})
		}
		question.Markup.Keyboard = append(question.Markup.Keyboard, row)
	}
	sent, err := call[sentMessage](ctx, b, "sendMessage", question)
	update := func(ctx context.Context, outcome string) error {
		edited := b.message(m.Title+"\n"+outcome, m.Text)
		edited.ID = sent.ID
		_, err := call[sentMessage](ctx, b, "editMessageText", edited)
		return err
	}
	return update, err
}

// message marks all of its text as preformatted, or Telegram would make links and commands of parts of it.
// A preview would have Telegram fetch a URL that the agent chose.
func (b *bot) message(heading, body string) message {
	text := heading + "\n\n" + body
	return message{
		Chat:     int64(b.config.Chat),
		Text:     text,
		Entities: []entity{{Type: "pre", Length: len(utf16.Encode([]rune(text)))}},
		Preview:  previewOptions{Disabled: true},
		Markup:   markup{Keyboard: [][]button{}},
	}
}

// Inspect implements channel.Service.
func (*bot) Inspect(context.Context) (warning string, err error) { return "", nil }
