package console

import "time"

const (
	// redrawEvery is how often a banner is drawn again over a full-screen program's output.
	redrawEvery = 250 * time.Millisecond
	// remindEvery is how often a line is printed again if it has scrolled away.
	remindEvery = 5 * time.Second
	// repaintWithin is how long a program has to notice one size before it is given the next.
	repaintWithin = 150 * time.Millisecond

	reverse = csi + "7m"
	// freeTopRow moves the top row into the history and leaves every other row where it was.
	freeTopRow = csi + "9999;1H\n" + csi + "H" + csi + "L"
)

// A banner is the announcement that is on show.
type banner struct {
	text      string
	covers    bool // it is on the top row, and not a line among the command's own
	alternate bool // as the screen was
	feeds     int  // likewise
	drawn     time.Time
	overdrawn bool // the command has written since
}

// announce brings the banner in line with what waits.
func (c *Console) announce(now time.Time) {
	b := c.banner
	text := announcement(c.waiting)
	age := now.Sub(b.drawn)
	switch {
	case text == "":
		if b.covers {
			c.uncover()
		}
		c.banner = banner{}
	case text != b.text, b.alternate != c.screen.alternate && age > redrawEvery,
		b.alternate && b.overdrawn && age > redrawEvery,
		c.screen.scrollsOnly() && c.screen.feeds-b.feeds >= c.screen.rows && age > remindEvery:
		c.drawBanner(text, now)
	}
}

func (c *Console) drawBanner(text string, now time.Time) {
	c.pause()
	s := c.screen
	covers := !s.scrollsOnly()
	if covers {
		c.drawTopRow(reverse + text[:min(len(text), c.cols-1)])
	} else {
		line := csi + "m" + reverse + text + csi + "m" + s.style + "\r\n"
		if s.midLine {
			line = "\r\n" + line
		}
		c.pass([]byte(line))
	}
	c.banner = banner{text: text, covers: covers, alternate: s.alternate, feeds: s.feeds, drawn: now}
}

func (c *Console) drawTopRow(content string) {
	clearRow := freeTopRow
	if c.screen.alternate {
		clearRow = csi + "H" + csi + "2K"
	}
	c.write(esc + "7" + plain + clearRow + content + csi + "m" + c.screen.settings() + esc + "8")
}

// uncover gives the top row back.
func (c *Console) uncover() {
	c.pause()
	switch s := c.screen; {
	case c.banner.alternate != s.alternate:
	case s.alternate || s.exact:
		c.redraw()
	default:
		c.drawTopRow("")
		c.askForRepaint()
	}
}

func (c *Console) redraw() {
	c.write(c.screen.redraw())
	if !c.screen.exact {
		c.askForRepaint()
	}
}

// askForRepaint changes the size for a moment, since many programs ignore a signal that brings no new size.
func (c *Console) askForRepaint() {
	size := terminalSize()
	size.Cols--
	c.pty.Resize(size)
	time.AfterFunc(repaintWithin, func() { c.pty.Resize(terminalSize()) })
}
