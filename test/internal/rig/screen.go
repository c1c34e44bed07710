package rig

import (
	"strings"
	"time"
)

// Exited is on a screen once its command has ended, with the status after it.
const Exited = "the command exited with "

// A Screen is a program in tmux, which shows a full-screen interface as a person would see it.
type Screen struct{ w *World }

// InTmux starts a shell command in the project. A world has one screen at a time.
func (w *World) InTmux(command string) *Screen {
	w.T.Helper()
	Need(w.T, "tmux")
	w.Run("tmux", "kill-session", "-t", "test")
	line := command + "; echo " + Exited + "$?; exec sleep 600"
	w.Run("tmux", "-f", "/dev/null", "start-server", ";", "set", "-s", "exit-empty", "off", ";",
		"new-session", "-d", "-s", "test", "-x", "160", "-y", "60", "bash", "-c", line).OK()
	w.T.Cleanup(func() { w.Run("tmux", "kill-server") }) // the world's own, by TMUX_TMPDIR
	return &Screen{w}
}

// Text returns what is on the screen.
func (s *Screen) Text() string {
	return s.w.Run("tmux", "capture-pane", "-p", "-J", "-t", "test").Stdout
}

// Await waits until one of the texts is on the screen, and returns it.
func (s *Screen) Await(texts ...string) string {
	s.w.T.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		shown := s.Text()
		for _, text := range texts {
			if strings.Contains(shown, text) {
				return text
			}
		}
		if strings.Contains(shown, Exited) || time.Now().After(deadline) {
			s.w.T.Fatalf("the screen never showed any of %q:\n%s", texts, strings.TrimSpace(shown))
		}
	}
}

// Press sends keys by tmux's names for them, such as Enter, Down and C-c.
func (s *Screen) Press(keys ...string) {
	s.w.T.Helper()
	s.w.Run(append([]string{"tmux", "send-keys", "-t", "test"}, keys...)...).OK()
}

// Until presses a key, and again while the screen has not changed as it should. Hosts drop keys that come
// just as a dialog opens, and take an Enter that follows text closely for part of a paste.
func (s *Screen) Until(key string, changed func(shown string) bool) {
	s.w.T.Helper()
	for range 20 {
		s.Press(key)
		for range 15 {
			time.Sleep(200 * time.Millisecond)
			if changed(s.Text()) {
				return
			}
		}
	}
	s.w.T.Fatalf("the screen did not take %s:\n%s", key, strings.TrimSpace(s.Text()))
}

// Choose waits for a dialog that lists an option, moves to it and takes it.
func (s *Screen) Choose(option string) {
	s.w.T.Helper()
	s.Await(option)
	chosen := func(shown string) bool { return strings.ContainsAny(lineWith(shown, option), "❯›●>") }
	if !chosen(s.Text()) {
		s.Until("Down", chosen)
	}
	s.Until("Enter", func(shown string) bool { return !strings.Contains(shown, option) })
}

// Say types a line at the host's prompt, and sends it. It returns when the screen shows the reply.
func (s *Screen) Say(text, reply string) {
	s.w.T.Helper()
	s.Press("-l", text)
	s.Await(text)
	s.Until("Enter", func(shown string) bool { return strings.Contains(shown, reply) })
}

func lineWith(shown, text string) string {
	for line := range strings.Lines(shown) {
		if strings.Contains(line, text) {
			return line
		}
	}
	return ""
}
