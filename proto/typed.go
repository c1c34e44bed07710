package proto

import "strings"

// ChooseAlways is ChooseRule for a new host, which is also saved to the profile. Only a terminal offers it.
const ChooseAlways Choice = "always"

// Question is what a terminal asks about the request.
func (a Approval) Question() string {
	const choices = "allow [o]nce, allow for this [s]ession, [d]eny, or [r]evoke the session? "
	if a.Host != "" {
		return "allow [a]lways, " + choices
	}
	return choices
}

// Typed reads the answer to Question. It returns "" for any other line.
func (a Approval) Typed(line string) Choice {
	switch strings.ToLower(strings.TrimSpace(line)) {
	case "o", "once", "y":
		return ChooseOnce
	case "s", "session":
		return ChooseRule
	case "d", "deny", "n":
		return ChooseDeny
	case "r", "revoke":
		return ChooseRevoke
	case "a", "always":
		if a.Host != "" {
			return ChooseAlways
		}
	}
	return ""
}
