package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// BotToken is the one token that a Telegram accepts.
const BotToken = "700000001:made-up-bot-token-5d1e9b7c42aa01bb02"

// A Telegram stands in for the Bot API, as far as its documentation says how that behaves.
type Telegram struct {
	world *World

	mu       sync.Mutex
	down     bool
	updates  []string
	messages []Message
	toasts   []string
}

// A Message is one that the bot has sent, as it is after any edits.
type Message struct {
	ID        int `json:"message_id"`
	Text      string
	ParseMode string `json:"parse_mode"`
	Markup    struct {
		Rows [][]struct {
			Text string
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	} `json:"reply_markup"`
}

// Button returns the value of the button with a label, or "".
func (m Message) Button(label string) string {
	for _, button := range slices.Concat(m.Markup.Rows...) {
		if button.Text == label {
			return button.Data
		}
	}
	return ""
}

// Telegram returns a handler for the Bot API.
func (w *World) Telegram() *Telegram { return &Telegram{world: w} }

func (t *Telegram) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var params struct {
		Message
		Offset, Timeout int
	}
	_ = json.NewDecoder(r.Body).Decode(&params)
	method, known := strings.CutPrefix(r.URL.Path, "/bot"+BotToken+"/")
	rw.Header().Set("Content-Type", "application/json")
	for deadline := time.Now().Add(time.Duration(params.Timeout) * time.Second); known; time.Sleep(10 * time.Millisecond) {
		result, up := t.call(method, params.Message, params.Offset)
		if !up {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		if result != "[]" || time.Now().After(deadline) || r.Context().Err() != nil {
			fmt.Fprintf(rw, `{"ok": true, "result": %s}`, result)
			return
		}
	}
	http.Error(rw, `{"ok": false, "error_code": 401, "description": "Unauthorized"}`, http.StatusUnauthorized)
}

const chat = `"date": 1, "chat": {"id": 1234, "type": "private"}`

func (t *Telegram) call(method string, m Message, offset int) (result string, up bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	result = "true"
	switch method {
	case "getMe":
		result = `{"id": 700000001, "is_bot": true, "first_name": "bot", "username": "made_up_bot"}`
	case "getUpdates":
		result = "[" + strings.Join(t.updates[min(max(offset-1, 0), len(t.updates)):], ",") + "]"
	case "answerCallbackQuery":
		t.toasts = append(t.toasts, m.Text)
	case "editMessageReplyMarkup":
		t.messages[m.ID-1].Markup = m.Markup
	case "sendMessage":
		m.ID = len(t.messages) + 1
		t.messages = append(t.messages, m)
		fallthrough
	case "editMessageText":
		t.messages[m.ID-1] = m
		result = fmt.Sprintf(`{"message_id": %d, %s}`, m.ID, chat)
	}
	return result, !t.down
}

// SetDown makes every call fail, or work again.
func (t *Telegram) SetDown(down bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.down = down
}

func (t *Telegram) add(update string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.updates = append(t.updates, fmt.Sprintf(`{"update_id": %d, %s}`, len(t.updates)+1, update))
}

func from(user int) string {
	return fmt.Sprintf(`"from": {"id": %d, "is_bot": false, "first_name": "user"}`, user)
}

// Say sends the bot a text from the user 1234.
func (t *Telegram) Say(text string) {
	t.add(fmt.Sprintf(`"message": {"message_id": %d, %s, %s, "text": %q}`, time.Now().UnixMilli()%1e9, from(1234), chat, text))
}

// Press presses a button as a user, and returns what the bot shows in answer.
func (t *Telegram) Press(user int, value string) string {
	t.world.T.Helper()
	toasts := func() []string {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.toasts
	}
	before := len(toasts())
	t.add(fmt.Sprintf(`"callback_query": {"id": "1", %s, "chat_instance": "1", "data": %q, "message": {"message_id": 1, %s}}`,
		from(user), value, chat))
	t.world.Eventually("the bot has answered the button", func() bool { return len(toasts()) > before })
	return toasts()[before]
}

// Messages returns those that hold each of the texts.
func (t *Telegram) Messages(texts ...string) []Message {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.messages), func(m Message) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(m.Text, text) })
	})
}

// Await waits for a message that holds each of the texts, and returns the latest.
func (t *Telegram) Await(texts ...string) Message {
	t.world.T.Helper()
	t.world.Eventually(fmt.Sprintf("the bot has sent %q", texts), func() bool { return len(t.Messages(texts...)) > 0 })
	found := t.Messages(texts...)
	return found[len(found)-1]
}
