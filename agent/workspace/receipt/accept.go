package receipt

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"clawagent/agent/workspace/hold"
)

// Accept shows what a session had held, and puts it back if the person agrees.
func (b *Book) Accept(out io.Writer, session string, agree func(question string) bool) error {
	r, err := b.find(session)
	if err != nil {
		return err
	}
	var shown []hold.Finding
	for _, f := range latest(r.waiting()) {
		say(out, r.nameOf(f)+": "+f.What)
		text, err := r.Hold.Show(f)
		if err != nil {
			say(out, "  it stays held: "+err.Error())
			continue
		}
		fmt.Fprintln(out, "  | "+strings.ReplaceAll(text, "\n", "\n  | "))
		shown = append(shown, f)
	}
	if len(shown) == 0 {
		say(out, "session "+r.ID+" has nothing to put back")
		return nil
	}
	if !agree("git will run this outside any sandbox, with all your rights. Put it back?") {
		say(out, "it stays held")
		return nil
	}
	if err := b.putBack(r, shown); err != nil {
		return err
	}
	say(out, "put back")
	return nil
}

// latest keeps the last version of each file and key.
func latest(findings []hold.Finding) (last []hold.Finding) {
	for _, f := range findings {
		last = slices.DeleteFunc(last, func(old hold.Finding) bool { return old.Path == f.Path && old.Key == f.Key })
		last = append(last, f)
	}
	return last
}

func (b *Book) putBack(r *Receipt, findings []hold.Finding) error {
	// A running session would take it for its own doing, and hold it again.
	for _, running := range b.unfinished() {
		_, _ = running.update(func(other *Receipt) {
			for _, f := range findings {
				other.Hold.Trust(f)
			}
		})
	}
	var failed error
	_, err := b.folderOf(r).update(func(r *Receipt) {
		for _, f := range findings {
			if err := r.Hold.Accept(f); err != nil {
				failed = errors.Join(failed, fmt.Errorf("%s stays held: %w", r.nameOf(f), err))
			}
		}
	})
	return errors.Join(failed, err)
}
