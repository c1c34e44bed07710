package redact

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSuspectMissesNothingThatGuessFinds(t *testing.T) {
	texts := rapid.OneOf(rapid.StringMatching(shaped.String()), rapid.StringMatching(named.String()))
	rapid.Check(t, func(t *rapid.T) {
		if text := texts.Draw(t, "text"); Guess(text) != text && !Suspect(text) {
			t.Fatalf("%q would reach the log", text)
		}
	})
	for _, text := range []string{"api.github.com", "/repos/octo-org/some-long-repository-name/pulls/9", "git status --short"} {
		if Suspect(text) {
			t.Errorf("%q takes the slow way", text)
		}
	}
}
