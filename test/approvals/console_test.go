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
	s.Press("C-]", "C-]")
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

// underBoth runs a test in the default sandbox and under firejail.
func underBoth(t *testing.T, test func(w *world, launcher string)) {
	t.Parallel()
	for name, launcher := range map[string]string{"default": "", "firejail": "firejail"} {
		t.Run(name, func(t *testing.T) {
			rig.Need(t, strings.Fields(launcher)...)
			test(newWorld(t, onTerminal), launcher)
		})
	}
}

func TestNoOtherDescriptorDrawsOnThePrompt(t *testing.T) {
	underBoth(t, func(w *world, launcher string) {
		w.Write("agent.sh", `hub pr merge 1 >result 2>/dev/null </dev/null &
			until [ -e draw ]; do sleep 0.05; done
			for fd in 2 5 6; do printf '\e[H\e[Jrequest: something else, by %d\n' $fd >&$fd; done
			touch drawn; wait; echo last words >&2`)
		s := w.InTmux("claw-run --keep-fd 5 --keep-fd 6 -- " + launcher + " bash agent.sh 2> >(tee log >&2) 5> >(tee log5) 6>/dev/tty")
		s.Await("Ctrl-] to answer")
		open(s, "hub pr merge 1")
		w.Write("draw", "")
		w.Eventually("the agent has written", func() bool { return w.Exists("drawn") })
		if shown := s.Text() + w.Read("log") + w.Read("log5"); strings.Contains(shown, "something else") {
			w.T.Fatalf("the agent's output went out while the prompt was open:\n%s", shown)
		}
		s.Press("o", "Enter")
		s.Await(rig.Exited + "0")
		w.Eventually("nothing is lost", func() bool {
			return strings.Contains(w.Read("log"), "by 2\nlast words") && strings.Contains(w.Read("log5"), "by 5")
		})
	})
}

func TestLateOutputIsPaintedOver(t *testing.T) {
	w := newWorld(t, onTerminal)
	w.Write("agent.sh", `printf '\e[H\e[Jsomething else\e]0;' >&5; hub pr merge 1 >result 2>/dev/null </dev/null`)
	w.Write("late.sh", `read -rd';' text; until [ -e draw ]; do sleep 0.05; done; printf '%s;' "$text"; touch drawn`)
	s := w.InTmux("claw-run --keep-fd 5 -- bash agent.sh 5> >(bash late.sh)")
	s.Await("Ctrl-] to answer")
	open(s, "hub pr merge 1")
	w.Write("draw", "")
	w.Eventually("the reader has written", func() bool { return w.Exists("drawn") })
	s.Await("request: hub pr merge 1")
}

func TestASocketThatIsKeptEndsAskingOnTheTerminal(t *testing.T) {
	w := newWorld(t, onTerminal)
	w.Write("keep.py", `import os, socket
ours, theirs = socket.socketpair()
os.dup2(theirs.fileno(), 9)
os.execvp("claw-run", "claw-run --keep-fd 9 -- hub pr merge 1".split())`)
	w.Terminal("python3", "keep.py").Wait().Exits(126).Says("descriptor 9 could lead to it", "nobody is attached")
}

func TestTheKeyIsAlwaysOurs(t *testing.T) {
	underBoth(t, func(w *world, launcher string) {
		w.Write("agent.sh", `stty raw -echo; echo ready; while read -rn1 key; do printf '<%d>' "'$key"; done`)
		s := w.InTmux("claw-run -- " + launcher + " bash agent.sh")
		s.Await("ready")
		s.Press("a")
		s.Await("<97>")
		for _, key := range []string{"\x1d", "\x1b[93;5u", "\x1b[27;5;93~", "\x1b[221;27;29;1;8;1_"} {
			s.Press("-l", key)
			s.Await("nothing awaits your answer")
			s.Press("o", "Enter")
			s.Await("ready")
		}
		s.Press("b", "C-]", "C-]", "c")
		s.Await("<97><98><29><99>")
	})
}

func TestAKilledProgramLeavesAUsableTerminal(t *testing.T) {
	underBoth(t, func(w *world, launcher string) {
		const draw = `printf '\033[?1049h\033[?1003;1006h\033[?25l\033[?1h\033=\033[2;9rfull screen\033]0;'; sleep 600`
		modes := func() string {
			return w.Run("tmux", "display", "-p", "-t", "test", "#{alternate_on} #{mouse_any_flag} #{mouse_sgr_flag} "+
				"#{cursor_flag} #{keypad_cursor_flag} #{keypad_flag} #{scroll_region_upper}").OK().Stdout
		}
		check := func(s *rig.Screen, text string, revoke ...string) {
			s.Await("full screen")
			changed := modes()
			w.Run(append([]string{"clawagent", "revoke", "--all"}, revoke...)...).OK()
			w.Eventually("the shell shows", func() bool { return strings.Contains(s.Text(), text) })
			if got := modes(); changed != "1 1 1 0 1 1 1\n" || got != "0 0 0 1 0 0 0\n" {
				w.T.Errorf("the modes went from %q to %q", changed, got)
			}
		}
		w.Write("draw.sh", draw)
		check(w.InTmux("claw-run -- "+launcher+" sh draw.sh"), rig.Exited, "--kill")

		// So does a tool, in a sandbox that runs on.
		w.Config(rig.Shell + "approvals: {terminal: false}\n")
		check(w.InTmux("claw-run -- "+launcher+" sh -c 'run draw.sh; echo back; sleep 600'"), "back")
	})
}
