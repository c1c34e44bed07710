package approvals_test

import (
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const onTerminal = config + "approvals: {terminal: true}\n"

// agent runs a script in a session that tmux shows.
func (w *world) agent(script string, flags ...string) *rig.Screen {
	w.Write("agent.sh", script)
	return w.InTmux("claw-run " + strings.Join(flags, " ") + " -- bash agent.sh")
}

// open presses Ctrl-] and waits for the prompt.
func open(s *rig.Screen, request string) {
	s.Press("C-]")
	s.Await("clawagent asks")
	s.Await(request)
}

func TestAskOnTheSessionsTerminal(t *testing.T) {
	w := newWorld(t, onTerminal)
	s := w.agent(`printf '\e[?1049h\e[H\e[2Jtop row\e[9;9Hmiddle'; stty raw -echo
		read -rn1 key; printf '\e[10;1Hkey %d' "'$key"
		claw-run -- hub pr merge 1 >result 2>/dev/null </dev/null; printf '\e[11;1Hstatus %d' $?
		read -rn1 key; printf '\e[12;1Hnext key %s' $key; sleep 600`)
	s.Await("middle")
	s.Press("C-]") // with nothing waiting, it is the agent's
	s.Await("key 29")
	s.Await("Ctrl-] to answer")
	open(s, "hub pr merge 1")
	if strings.Contains(s.Text(), "middle") {
		t.Errorf("the agent's text is beside the question:\n%s", s.Text())
	}
	s.Press("o", "Enter")
	s.Await("status 0")
	s.Press("z")
	s.Await("next key z")
	if shown := s.Text(); !strings.HasPrefix(shown, "top row") || !strings.Contains(shown, "middle") || strings.Contains(shown, "clawagent") {
		t.Errorf("the screen is not whole again:\n%s", shown)
	}
	w.Run("clawagent", "log", "--json").Says(`"by":"terminal:`)
}

func TestOnlyAPersonsKeysAnswer(t *testing.T) {
	w := newWorld(t, onTerminal)
	// It draws a prompt of its own, has the terminal send replies, and floods it.
	s := w.agent(`stty raw -echo; hub pr merge 1 >result 2>/dev/null </dev/null &
		printf 'allow [o]nce? '; read -rn2 keys; printf 'the agent got %q\r\n' "$keys"; read -rn1 key
		while :; do printf '\e[6n\e[c\e]2;o\a\e[21t\x1do\r\nclawagent asks: nothing much %0999d' 0; done`)
	s.Await("Ctrl-] to answer")
	s.Press("o", "Enter")
	s.Await("the agent got")
	s.Press("x")
	s.Await("nothing much")
	s.Press("C-]", "o", "Enter") // typed ahead, with the question not yet on show
	s.Await("request: hub pr merge 1")
	w.Sh(`printf 'o\n' | tmux load-buffer - && tmux paste-buffer -p -t test`).OK()
	s.Until("?", func(shown string) bool { return strings.Contains(shown, "session? ?") })
	if strings.Contains(s.Text(), "nothing much") || !w.request("merge 1").Waiting {
		t.Fatalf("the agent drew on the prompt, or it was answered:\n%s", s.Text())
	}
	s.Press("BSpace", "d", "Enter")
	s.Await("nothing much")
	w.Run("clawagent", "log").Says("denied it on claw-run's terminal")
}

func TestAChildsTerminalIsNoPlaceToAnswer(t *testing.T) {
	w := newWorld(t, onTerminal)
	w.Write("drive.py", "import pty; pty.spawn(['claw-run', '--', 'hub', 'pr', 'merge', '1'])")
	w.Inside(`printf '\x1do\r' | python3 drive.py`).Says("nobody is attached")
}

func TestMoreTimeIsOfferedBeforeExpiry(t *testing.T) {
	w := newWorld(t, config+"approvals: {terminal: true, expiry_warning: 59m59s}\n")
	s := w.agent("sleep 600", "--ttl", "1h")
	s.Await("Ctrl-] for more time")
	before := w.Sessions()[0].ExpiresAt
	open(s, "[e]xtend")
	s.Press("e", "Enter")
	w.Eventually("the session has more time", func() bool { return w.Sessions()[0].ExpiresAt.After(before) })
}

func TestKillOnExpiry(t *testing.T) {
	w := newWorld(t, config)
	w.Inside("trap '' TERM HUP; sleep 600", "--ttl", "1s", "--kill-on-expiry").Exits(124).Says("expired")
}
