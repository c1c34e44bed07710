package console

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"clawagent/proto"
)

const (
	// quietFor is the pause that ends keys which were meant for the command.
	quietFor = 250 * time.Millisecond
	// deafFor is how long after a paste or a reply what follows is taken for more of it.
	deafFor = 100 * time.Millisecond
	// lingerFor is how long an outcome is shown, and keys are dropped, if a question ends with no answer from here.
	lingerFor = 2 * time.Second

	// A terminal that has never reported its cursor gets this long to show that it can.
	reportWithin = 600 * time.Millisecond
	// After a flood it may have much to draw first.
	reportAfterFloodWithin = 5 * time.Second

	// repaintEvery is for a terminal that an outlet's reader may still write to.
	repaintEvery = 100 * time.Millisecond

	maxTyped = 16
	// frameRows are the title, the help, a blank row after the title and after the question, and one to type on.
	frameRows = 5
)

type phase int

const (
	syncing  phase = iota // the terminal may still show, and answer, what the command sent
	asking                // the question is on show
	answered              // the daemon has yet to confirm
	over                  // the question has gone
	idle                  // there was none to show
)

// A prompt is one question, which has the terminal to itself.
type prompt struct {
	question
	phase phase

	reports []string  // the cursor positions that the terminal has yet to report
	until   time.Time // when syncing gives up on them, if it may; and when over ends
	deaf    time.Time // no key before this counts
	shared  bool      // output has left by an outlet, and may yet arrive on the terminal
	drawn   time.Time

	top    int // the first line on show
	seen   int // how many lines have been
	typed  string
	remark string
}

// open takes the terminal from the command, whose output waits from now on.
func (c *Console) open(now time.Time) {
	c.pause()
	if !c.screen.alternate {
		c.write(csi + "?1049h")
	}
	if len(c.waiting) > 0 {
		c.begin(c.waiting[0], now)
		return
	}
	// Were the key passed on, the command could answer it with a prompt of its own.
	c.prompt = &prompt{phase: idle, shared: c.outlets.pause()}
	c.draw()
}

// blank returns what empties the screen for the prompt, whatever state it is in.
func (p *prompt) blank() string {
	if p.shared {
		return endSequence + endDiversion + endFrame + wipe + csi + "?2004h"
	}
	return wipe + csi + "?2004h"
}

// begin empties the screen, and has the terminal report some random positions. It works in order, so
// when they come back it shows nothing of the command's, and has sent every reply that it owed to it.
func (c *Console) begin(q question, now time.Time) {
	p := &prompt{question: q, deaf: now.Add(quietFor), shared: c.outlets.pause()}
	c.prompt = p
	probe := p.blank()
	for range 4 {
		position := fmt.Sprintf("%s%d;%d", csi, 1+rand.N(c.screen.rows), 1+rand.N(c.cols))
		probe += position + "H" + csi + "6n"
		p.reports = append(p.reports, position+"R")
	}
	c.write(probe + csi + "H" + "clawagent: one moment; Esc goes back")
	switch {
	case c.reportsCursor || c.screen.diverted:
	case now.Before(c.floodUntil):
		p.until = now.Add(reportAfterFloodWithin)
	default:
		p.until = now.Add(reportWithin)
	}
}

// close gives the terminal back to the command.
func (c *Console) close() {
	if c.prompt == nil {
		return
	}
	defer c.outlets.resume()
	c.owed = c.prompt.reports
	c.prompt = nil
	if c.screen.alternate {
		c.redraw()
		c.banner = banner{}
		return
	}
	c.write(wipe + c.screen.settings() + csi + "?1049l")
}

// advance does what only waits for the time.
func (c *Console) advance(now time.Time) {
	p := c.prompt
	timeIsUp := !p.until.IsZero() && now.After(p.until)
	switch {
	case p.phase == idle && len(c.waiting) > 0:
		c.begin(c.waiting[0], now)
	case p.phase == syncing && c.outlets.busy():
		p.deaf = now.Add(quietFor)
	case p.shared && (p.phase == asking || p.phase == idle) && now.Sub(p.drawn) > repaintEvery:
		c.draw()
	case p.phase == syncing && now.After(p.deaf) && (len(p.reports) == 0 || timeIsUp):
		p.phase = asking
		c.draw()
	case p.phase == over && timeIsUp:
		c.close()
	}
}

// end follows the end of the question on show. No other takes its place,
// or the command could drop one just as the person says yes to it.
func (c *Console) end(outcome string, now time.Time) {
	p := c.prompt
	if p.phase == answered && !p.isOffer() { // an offer's outcome has the address
		c.close()
		return
	}
	p.phase = over
	p.until = now.Add(lingerFor)
	if p.isOffer() {
		p.until = now.Add(3 * lingerFor)
	} else {
		outcome = p.ID + " no longer awaits an answer: " + outcome
	}
	c.write(csi + "H" + csi + "J" + outcome)
}

// receive handles what the terminal sends while the prompt is open.
func (c *Console) receive(in input, now time.Time) {
	p := c.prompt
	switch {
	case len(p.reports) > 0 && in.sequence == p.reports[0]:
		p.reports = p.reports[1:]
		c.reportsCursor = true
	case in.key == keyReleased:
	case p.phase == idle:
		c.receiveIdle(in)
	case in.key == 0:
		if len(p.reports) > 0 && p.phase == syncing && !in.pasted {
			c.forward(in.bytes) // the command may be waiting for it
		}
		if in.pasted || p.phase != syncing {
			p.deaf = now.Add(deafFor)
			p.typed = ""
		}
	case in.key == keyEscape || in.key == keyInterrupt || in.key == keyOpen && p.phase != syncing:
		c.close()
	case p.phase == syncing:
		p.deaf = now.Add(quietFor)
	case p.phase == asking && now.After(p.deaf):
		c.press(in.key, now)
	}
}

// receiveIdle drops what may be meant as an answer.
func (c *Console) receiveIdle(in input) {
	switch in.key {
	case keyOpen:
		c.close()
		c.forward(in.bytes)
	case keyEscape, keyInterrupt, '\r', '\n':
		c.close()
	case 0:
		if !in.pasted {
			c.forward(in.bytes) // the command may be waiting for it
		}
	}
}

func (c *Console) press(key rune, now time.Time) {
	p := c.prompt
	p.remark = ""
	switch {
	case key == '\t':
		i := slices.IndexFunc(c.waiting, func(q question) bool { return q.ID == p.ID })
		c.begin(c.waiting[(i+1)%len(c.waiting)], now)
		return
	case key == keyForward, key == ' ' && p.typed == "":
		p.top += c.pageRows()
	case key == keyBack:
		p.top -= c.pageRows()
	case key == keyErase || key == '\b':
		p.typed = p.typed[:max(len(p.typed)-1, 0)]
	case key == keyEraseLine:
		p.typed = ""
	case key == '\r' || key == '\n':
		c.submit(now)
	case key >= ' ' && key <= '~' && len(p.typed) < maxTyped:
		p.typed += string(key)
	}
	c.draw()
}

func (c *Console) submit(now time.Time) {
	p := c.prompt
	choice := p.choice(p.typed)
	p.typed = ""
	p.deaf = now.Add(deafFor) // more lines at once are a paste that the terminal did not mark
	switch {
	case choice == "":
		p.remark = "That is none of the choices. Type one letter, then Enter."
	case choice != proto.ChooseDeny && choice != proto.ChooseRevoke && p.seen < len(p.lines(c.cols)):
		p.remark = "Read all of it before you allow it. Space shows more."
	default:
		p.phase = answered
		c.link.answer(p.ID, choice)
	}
}

func (c *Console) pageRows() int {
	choiceRows := len(wrap("", c.prompt.choices(), c.cols))
	return max(c.screen.rows-frameRows-choiceRows, 1)
}

func (c *Console) draw() {
	p := c.prompt
	p.drawn = time.Now()
	if p.phase == idle {
		c.write(p.blank() + reverse + "clawagent: nothing awaits your answer" + csi + "m\r\n\r\n" +
			"Esc goes back. Ctrl-] again sends that key to the program.")
		return
	}
	lines := p.lines(c.cols)
	p.top = max(min(p.top, len(lines)-c.pageRows(), p.seen), 0)
	end := min(p.top+c.pageRows(), len(lines))
	p.seen = max(p.seen, end)

	title := "clawagent asks"
	if len(c.waiting) > 1 {
		title += fmt.Sprintf(" (%d are waiting; Tab shows the next)", len(c.waiting))
	}
	help := "Type a letter, then Enter. Esc goes back."
	if end-p.top < len(lines) {
		help = fmt.Sprintf("Lines %d to %d of %d. Space shows more, and Up less.", p.top+1, end, len(lines))
	}
	if p.remark != "" {
		help = p.remark
	}
	oneRow := func(text string) string { return wrap("", text, c.cols)[0] }
	rows := slices.Concat(
		[]string{reverse + oneRow(title) + csi + "m", ""},
		lines[p.top:end],
		[]string{"", oneRow(help), p.choices() + p.typed},
	)
	c.write(p.blank() + strings.Join(rows, "\r\n"))
}
