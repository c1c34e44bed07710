package backends

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"clawagent/internal/userdir"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var errWords = errors.New("this is not a plain list of words: no shell runs it, and ` | ` starts a jq program; " +
	`quote each word that is special, or write a JSON list such as ["a", "b c"]`)

// words reads a JSON list, or words quoted as for a shell. Only a leading ~/ is expanded.
func words(text string) (list []string, err error) {
	if strings.HasPrefix(text, "[") {
		if json.Unmarshal([]byte(text), &list) != nil {
			return nil, errWords
		}
		for i := range list {
			list[i] = userdir.Expand(list[i])
		}
		return list, nil
	}
	for word, err := range syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return nil, errWords
		}
		plain := true
		syntax.Walk(word, func(node syntax.Node) bool {
			switch node.(type) {
			case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				plain = false
			}
			return plain
		})
		if !plain {
			return nil, errWords
		}
		// The empty quotes keep the library from looking up ~user.
		word.Parts = append([]syntax.WordPart{&syntax.SglQuoted{}}, word.Parts...)
		for field, err := range expand.FieldsSeq(&expand.Config{}, word) {
			if err != nil || !plain { // a second field, from {a,b}
				return nil, errWords
			}
			list = append(list, userdir.Expand(field))
			plain = false
		}
	}
	return list, nil
}

func absolute(path string) (string, error) {
	path = userdir.Expand(path)
	if !filepath.IsAbs(path) {
		return "", errors.New("the path is not absolute; start it with / or ~/")
	}
	return filepath.Clean(path), nil
}
