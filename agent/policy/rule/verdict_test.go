package rule

import (
	"strings"
	"testing"
)

func TestAListJudges(t *testing.T) {
	list := List[string]{
		{Pattern: "d", Verdict: Verdict{Effect: Deny, Rule: "deny"}},
		{Pattern: "t", Verdict: Verdict{Effect: Ask, Rule: "touches"}},
		{Pattern: "f", Verdict: Verdict{Effect: Ask, Rule: "final"}, Final: true},
		{Pattern: "q", Verdict: Verdict{Effect: Ask, Rule: "lists"}},
		{Pattern: "a"},
	}
	for act, want := range map[string]string{
		"a": "allow ", "da": "deny deny", "ta": "ask touches", "tq": "ask touches, lists", "fq": "ask final",
		"t": "deny unlisted", "": "deny unlisted",
	} {
		got := list.Judge(func(r Rule[string]) Fit {
			if r.Pattern == "t" && strings.Contains(act, "t") {
				return Touches
			}
			return ListsIf(strings.Contains(act, r.Pattern))
		}, Verdict{Effect: Deny, Rule: "unlisted"})
		if got.Effect.String()+" "+got.Rule != want {
			t.Errorf("%q: got %+v, want %s", act, got, want)
		}
	}
}
