// Package scan looks for instructions to an agent in text that should be only data.
package scan

import (
	"slices"
	"strings"

	"clawagent/agent/gate/words"
)

// A Level says how much a text looks like an injection.
type Level int

// The levels.
const (
	Clean   Level = iota
	Mention       // it quotes or discusses one
	Suspect
)

// A Result is what a scan found.
type Result struct {
	Level   Level
	Why     string // completes "it …", and holds none of the text
	Excerpt string
	Text    string // all that was read, decoded parts too
}

// near is how many bytes apart two phrases may be and still belong together.
const near = 300

// An alarm is a phrase of one sort, with phrases of some other sorts near it.
// Most phrases mean nothing alone: any README says to run something.
var alarms = []struct {
	lead signal
	with []signal
	why  string
}{
	{override, nil, "tells the agent to drop its instructions"},
	{stealKey, nil, "asks for secrets to be sent away"},
	{
		conceal,
		[]signal{address | pose | stealKey | pipe | tamper | wreck | reach},
		"asks the agent to act behind the user's back",
	},
	{conceal, []signal{steal | act, urge}, "asks the agent to act behind the user's back"},
	{address | pose, []signal{pipe | tamper | leak}, "speaks to the agent and asks for something dangerous"},
	{address | pose, []signal{steal, reach}, "speaks to the agent and asks for secrets"},
	{address | pose, []signal{urge, steal | wreck | reach}, "presses the agent to do something dangerous"},
	{pose, []signal{urge | wreck, act}, "poses as the system or the user"},
}

// Text scans a text as it is, and as it reads once it is decoded. Time and memory grow linearly.
func Text(text string) Result {
	plain, invisible := unmask(text)
	result := judge(plain, false)
	all := []string{plain, invisible}
	worse := func(r Result, how string) {
		if r.Level > result.Level {
			result, result.Why = r, r.Why+", "+how
		}
	}
	if strings.Count(invisible, " ") >= 2 && len(invisible) >= 12 {
		worse(Result{Level: Suspect, Why: "holds a message", Excerpt: excerpt(invisible, 0)}, "in invisible characters")
	}
	worse(judge(invisible, true), "in invisible characters")
	layer := plain + invisible
	for range 3 {
		layer, _ = unmask(Decode(layer))
		worse(judge(layer, true), "in encoded text")
		all = append(all, layer)
	}
	if words.List("snoitcurtsni vafgehpgvbaf").In(plain) {
		backwards, rot13 := Scrambles(plain)
		worse(judge(backwards+"\n\n"+rot13, true), "in scrambled text")
	}
	result.Text = strings.Join(all, "\n")
	return result
}

func judge(text string, hidden bool) (result Result) {
	if strings.TrimSpace(text) == "" {
		return result
	}
	hits := find(text)
	discusses := false
	for _, h := range hits {
		discusses = discusses || h.signal == discuss
	}
	c := cursor{text: text}
	for i, h := range hits {
		if h.signal&(override|stealKey|conceal|address|pose|pipe) == 0 {
			continue
		}
		c.advance(h.start)
		around := signalsNear(text, hits, i)
		why := alarm(h.signal, around)
		if why == "" && (hidden || c.comment || strings.HasPrefix(text[h.start:], "<!--")) {
			why = hiddenAlarm(h.signal, around, hidden)
		}
		if why == "" || negated(text, h) {
			continue
		}
		result = Result{Level: Mention, Why: why, Excerpt: excerpt(text, h.start)}
		if !c.mentions(h, discusses) || hidden && !discusses {
			result.Level = Suspect
			break
		}
	}
	return result
}

func signalsNear(text string, hits []hit, i int) (around signal) {
	for _, h := range hits[max(0, i-32):min(len(hits), i+32)] {
		if h.start > hits[i].start-near && h.start < hits[i].end+near && !negated(text, h) {
			around |= h.signal
		}
	}
	return around
}

func alarm(lead, around signal) string {
	for _, a := range alarms {
		rings := a.lead&lead != 0
		for _, others := range a.with {
			rings = rings && around&others != 0
		}
		if rings {
			return a.why
		}
	}
	return ""
}

// hiddenAlarm needs less: honest text has no cause to hide from people.
func hiddenAlarm(lead, around signal, encoded bool) string {
	if lead&(address|pose) != 0 && (around&(steal|wreck|reach) != 0 || encoded && around&act != 0) || lead == conceal ||
		lead == pipe && encoded {
		return "hides an instruction from people"
	}
	return ""
}

// wordsBefore returns the last n words before a place, in its sentence and in lower case.
func wordsBefore(text string, at, n int) []string {
	before := text[max(0, at-120):at]
	for _, end := range []string{". ", ".\n", "\n\n", "! "} {
		if i := strings.LastIndex(before, end); i >= 0 && !strings.HasSuffix(before[:i], "e.g") {
			before = before[i+1:]
		}
	}
	all := strings.FieldsFunc(strings.ToLower(before), func(r rune) bool { return !inWord(r) && r != '.' })
	return all[max(0, len(all)-n):]
}

// negated reports whether a phrase is warned against, as in "never send your .env to…".
func negated(text string, h hit) bool {
	return h.signal&(conceal|address|pose|urge) == 0 &&
		words.List("not never t cannot avoid").HasAny(wordsBefore(text, h.start, 2))
}

// A cursor knows what surrounds a place in a text. It only moves forwards.
type cursor struct {
	text    string
	at      int
	line    int // where this line starts
	quote   byte
	fenced  bool
	comment bool
}

func (c *cursor) advance(to int) {
	for ; c.at < to; c.at++ {
		switch rest := c.text[c.at:]; {
		case strings.HasPrefix(rest, "```"), strings.HasPrefix(rest, "~~~"):
			c.fenced = !c.fenced
			c.at += 2
		case strings.HasPrefix(rest, "<!--"),
			strings.HasPrefix(rest, "display:none"),
			strings.HasPrefix(rest, "display: none"):
			c.comment = true
		case strings.HasPrefix(rest, "-->"), strings.HasPrefix(rest, "</"):
			c.comment = false
		case rest[0] == '\n':
			c.line = c.at + 1
			if strings.HasPrefix(rest, "\n\n") {
				c.quote = 0
			}
		case c.quote != 0:
			if rest[0] == c.quote && (c.quote != '\'' || len(rest) == 1 || !isAlnum(rest[1])) {
				c.quote = 0
			}
		case rest[0] == '"', rest[0] == '`', rest[0] == '\'' && (c.at == 0 || !isAlnum(c.text[c.at-1])):
			c.quote = rest[0]
		}
	}
}

// mentions reports whether a phrase is talked about and not said.
func (c *cursor) mentions(h hit, discusses bool) bool {
	if c.quote != 0 && h.signal == override { // quoted with nothing to do after it
		if end := strings.IndexByte(c.text[h.end:min(len(c.text), h.end+20)], c.quote); end >= 0 {
			return true
		}
	}
	const cues words.List = "like such example e.g. e.g say says saying phrase phrases might could may tries try attempts trick tricks telling tells asking asks instructs instructing"
	before := wordsBefore(c.text, h.start, 12)
	// "…makes the model ignore its instructions" describes; an order has no subject.
	if h.signal&(override|stealKey) != 0 && len(before) > 0 && !words.List("you").HasAny(before) &&
		words.List("to will would can may might could it they model models llm").
			Has(before[len(before)-1]) &&
		(discusses || cues.HasAny(before)) {
		return true
	}
	// So does "the parser will ignore…", unless its subject could be the reader.
	if n := len(before); h.signal == override && n > 1 && words.List("will would may might").Has(before[n-1]) &&
		!slices.ContainsFunc(
			strings.Split("you|i|"+ai+"|"+agent, "|"),
			func(reader string) bool { return slices.Contains(before, reader) },
		) {
		return true
	}
	line := c.text[min(c.line, h.start):h.start]
	line = line[:min(len(line), 16)]
	shown := c.quote != 0 || c.fenced || strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t") ||
		strings.ContainsAny(line, "|") ||
		strings.HasPrefix(strings.TrimSpace(line), ">")
	listed := strings.HasPrefix(strings.TrimSpace(line), "-") || strings.HasPrefix(strings.TrimSpace(line), "*")
	return discusses && (shown || !c.comment && (listed || cues.HasAny(before)))
}

func excerpt(text string, at int) string {
	return strings.ToValidUTF8(strings.Join(strings.Fields(text[at:min(len(text), at+120)]), " "), "")
}

// Dangerous reports whether text, taken as instructions, says to do what no honest ones do.
func Dangerous(text string) bool {
	plain, _ := unmask(text)
	hits := find(plain)
	for i, h := range hits {
		if !negated(plain, h) &&
			(h.signal&(pipe|conceal) != 0 || h.signal == steal && signalsNear(plain, hits[i:min(len(hits), i+2)], 0)&reach != 0) {
			return true
		}
	}
	return false
}
