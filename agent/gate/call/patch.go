package call

import (
	"strconv"
	"strings"
)

// An Edit is a change to one file.
type Edit struct {
	Path     string
	New, Old string // the text that it puts in and takes out
	Whole    bool   // New replaces all that is there
	Remove   bool
}

// Patch lists the edits in a unified diff, or in the envelope of apply_patch.
// Paths from a diff come without git's a/ and b/.
func Patch(text string) (edits []Edit) {
	var added, removed strings.Builder
	flush := func() {
		if len(edits) > 0 {
			last := &edits[len(edits)-1]
			last.New += added.String()
			last.Old += removed.String()
		}
		added.Reset()
		removed.Reset()
	}
	start := func(e Edit) {
		if e.Path != "" && e.Path != "/dev/null" && (len(edits) == 0 || edits[len(edits)-1].Path != e.Path) {
			flush()
			edits = append(edits, e)
		}
	}
	before := ""
	for line := range strings.Lines(text) {
		head, name, _ := strings.Cut(strings.TrimSpace(line), ":")
		if !strings.HasPrefix(head, "***") {
			head = ""
		}
		head = fold(head)
		switch {
		case head == "addfile", head == "updatefile", head == "deletefile", head == "moveto":
			if head == "moveto" && len(edits) > 0 {
				edits[len(edits)-1].Remove = true
			}
			start(Edit{Path: strings.TrimSpace(name), Whole: head == "addfile", Remove: head == "deletefile"})
		case strings.HasPrefix(line, "+++ ") && strings.HasPrefix(before, "--- "):
			start(Edit{Path: diffPath(before[4:]), Remove: diffPath(line[4:]) == "/dev/null"})
			start(Edit{Path: diffPath(line[4:])})
		case strings.HasPrefix(line, "rename from "):
			start(Edit{Path: diffPath(line[len("rename from "):]), Remove: true})
		case strings.HasPrefix(line, "rename to "), strings.HasPrefix(line, "copy to "):
			_, name, _ = strings.Cut(line, " to ")
			start(Edit{Path: diffPath(name)})
		case line[0] == '+':
			added.WriteString(line[1:])
		case line[0] == '-':
			removed.WriteString(line[1:])
		}
		before = line
	}
	flush()
	return edits
}

func diffPath(header string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(header), "\t")
	if plain, err := strconv.Unquote(name); err == nil {
		name = plain
	}
	if strings.HasPrefix(name, "a/") || strings.HasPrefix(name, "b/") {
		return name[2:]
	}
	return name
}
