package signin

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"clawagent/agent/policy/rule"

	"github.com/gobwas/ws"
)

// maxMessage bounds a message that is held to be searched. A longer one is passed on as it comes.
const maxMessage = 64 << 10

// PlaceInMessage puts the secret of each placement that is for WebSocket messages into one.
func PlaceInMessage(message []byte, placements []Placement, secrets map[string]string) []byte {
	for _, at := range placements {
		if at.Slot.Kind == rule.InWebSocket {
			message, _ = swapJSON(message, at.Slot.Where, at.Placeholder, strings.TrimSpace(secrets[at.Credential]))
		}
	}
	return message
}

// EditMessages copies a WebSocket client's frames, and has edit change each whole text message.
func EditMessages(server io.Writer, client io.Reader, edit func([]byte) []byte) error {
	to := bufio.NewWriter(server)
	var held []byte
	holding := false
	for {
		head, err := ws.ReadHeader(client)
		if err != nil {
			return err
		}
		continues := holding && head.OpCode == ws.OpContinuation
		if head.Rsv != 0 || holding && !continues && !head.OpCode.IsControl() {
			return errors.New("the client sent a frame that is compressed or out of order")
		}
		switch {
		case (continues || head.OpCode == ws.OpText) && head.Length <= int64(maxMessage-len(held)):
			payload := make([]byte, head.Length)
			if _, err := io.ReadFull(client, payload); err != nil {
				return err
			}
			ws.Cipher(payload, head.Mask, 0)
			held = append(held, payload...)
			holding = !head.Fin
			if head.Fin {
				writeText(to, edit(held), true)
				held = nil
			}
		case continues:
			writeText(to, held, false)
			held = nil
			holding = false
			fallthrough
		default:
			_ = ws.WriteHeader(to, head)
			if _, err := io.CopyN(to, client, head.Length); err != nil {
				return err
			}
		}
		if err := to.Flush(); err != nil {
			return err
		}
	}
}

// writeText leaves errors for Flush to report.
func writeText(to *bufio.Writer, text []byte, final bool) {
	_ = ws.WriteFrame(to, ws.MaskFrameInPlace(ws.NewFrame(ws.OpText, final, text)))
}
