package backends

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

// cutFilter splits at the first " | ", leaving alone any within a leading JSON list.
func cutFilter(text string) (place, jq string, found bool) {
	end := 0
	if list := json.NewDecoder(strings.NewReader(text)); list.Decode(new([]string)) == nil {
		end = int(list.InputOffset())
	}
	place, jq, found = strings.Cut(text[end:]+" ", " | ")
	return strings.TrimSpace(text[:end] + place), strings.TrimSpace(jq), found
}

func compileFilter(jq string) (code *gojq.Code, err error) {
	query, err := gojq.Parse(jq)
	if err == nil {
		code, err = gojq.Compile(query)
	}
	if err != nil {
		return nil, fmt.Errorf("what follows ` | ` is not a jq program (%w); write it like `| .password`", err)
	}
	return code, nil
}

// filter returns a jq program's first result. The errors of jq and of the
// JSON decoder quote their input, so none is passed on.
func filter(ctx context.Context, jq, document string) (string, error) {
	code, err := compileFilter(jq)
	if err != nil {
		return "", err
	}
	var input any
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	if decoder.Decode(&input) != nil {
		return "", errors.New(
			"the value is not JSON, so jq cannot read it; correct it, or remove the ` | ` part of the source",
		)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	result, _ := code.RunWithContext(ctx, input).Next()
	switch result := result.(type) {
	case nil:
		return "", errors.New("the jq program found nothing; check its field names")
	case error:
		return "", errors.New("the jq program failed or ran for over 5s; try it with jq, whose message may show the secret")
	case string:
		return trim(result), nil
	default:
		text, err := gojq.Marshal(result)
		return string(text), err
	}
}
