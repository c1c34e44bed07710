package telegram

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"clawagent/agent/policy/approval/channel"
)

// The parts of the Bot API that we use.
type (
	getUpdates struct {
		Offset  int64    `json:"offset"`
		Timeout int      `json:"timeout"`
		Allowed []string `json:"allowed_updates"`
	}
	update struct {
		ID    int64          `json:"update_id"`
		Press *callbackQuery `json:"callback_query"`
	}
	callbackQuery struct {
		ID   string
		From struct{ ID int64 }
		Data string
	}
	answerCallbackQuery struct {
		ID   string `json:"callback_query_id"`
		Text string `json:"text,omitempty"`
	}

	message struct {
		Chat     int64          `json:"chat_id"`
		ID       int64          `json:"message_id,omitempty"` // of the one to edit
		Text     string         `json:"text"`
		Entities []entity       `json:"entities"`
		Preview  previewOptions `json:"link_preview_options"`
		Markup   markup         `json:"reply_markup"`
	}
	entity struct {
		Type   string `json:"type"`
		Offset int    `json:"offset"`
		Length int    `json:"length"` // in UTF-16 units
	}
	previewOptions struct {
		Disabled bool `json:"is_disabled"`
	}
	markup struct {
		Keyboard [][]button `json:"inline_keyboard"`
	}
	button struct {
		Text string `json:"text"`
		Data string `json:"callback_data"`
	}
	sentMessage struct {
		ID int64 `json:"message_id"`
	}

	reply struct {
		OK          bool
		Result      json.RawMessage
		Code        int `json:"error_code"`
		Description string
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		}
	}
)

// cures has the usual cause of each error code.
var cures = map[int]string{
	http.StatusBadRequest:   "send the bot a message, and check approvals.telegram.chat",
	http.StatusUnauthorized: "correct the credential in approvals.telegram.token",
	http.StatusForbidden:    "unblock the bot, or add it to the chat",
	http.StatusNotFound:     "correct the credential in approvals.telegram.token",
	http.StatusConflict:     "another program or a webhook has this bot, so make one for approvals alone",
}

// call runs a method. It waits for as long as Telegram asks it to, within ctx.
func call[Result, Params any](ctx context.Context, b *bot, method string, params Params) (result Result, err error) {
	for {
		answer, err := post(ctx, b, method, params)
		if err != nil {
			return result, err
		}
		if answer.OK {
			err = json.Unmarshal(answer.Result, &result)
			return result, err
		}
		if answer.Parameters.RetryAfter > 0 {
			select {
			case <-time.After(time.Duration(answer.Parameters.RetryAfter) * time.Second):
				continue
			case <-ctx.Done():
			}
		}
		cure, known := cures[answer.Code]
		if !known {
			cure = "wait until Telegram is back"
		}
		return result, fmt.Errorf("%s failed with %d (%.200s); %s", method, answer.Code, answer.Description, cure)
	}
}

func post[Params any](ctx context.Context, b *bot, method string, params Params) (answer reply, err error) {
	token, err := b.Token(ctx)
	if err != nil {
		return answer, err
	}
	r, err := channel.Post(ctx, b.config.URL.URL.String()+"/bot"+url.PathEscape(token)+"/"+method, params)
	if err != nil {
		return answer, err
	}
	response, err := b.Access.Send(r)
	if err != nil {
		return answer, fmt.Errorf("cannot reach %s (%w); check the network", b.config.URL.URL.Host, err)
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, channel.MaxReply)).Decode(&answer) != nil {
		return reply{Code: response.StatusCode, Description: "the reply is not the Bot API's"}, nil
	}
	return answer, nil
}
