package git

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"clawagent/agent/door/http/protocol"
	"clawagent/agent/policy/rule"
	"clawagent/internal/strictjson"
)

const maxBatch = 1 << 20

// lfs takes a download for a fetch. An upload moves no ref, so it passes where any push does.
func lfs(r *protocol.Request, repo, service string) (protocol.Reading, error) {
	reading := protocol.Reading{Whole: true, Refusal: lfsRefusal}
	writes := slices.ContainsFunc(r.Methods, func(m string) bool { return m != http.MethodGet && m != http.MethodHead })
	if writes && strings.HasSuffix(service, "/objects/batch") {
		operation, err := batchOperation(r)
		if err != nil {
			return reading, fmt.Errorf("this LFS request cannot be judged: %w", err)
		}
		writes = operation != "download"
	}
	switch {
	case !writes:
		reading.Ops = fetch(repo)
	case strings.HasSuffix(service, "/locks/verify"):
		reading.Ops = beforePush(r, repo)
	default:
		if op, effect := easiestPush(r, repo); effect != rule.Allow {
			op.Detail = " (first its LFS objects)"
			reading.Ops = []rule.Op{op}
		}
	}
	return reading, nil
}

func batchOperation(r *protocol.Request) (string, error) {
	body, err := r.ReadAll(maxBatch)
	if err != nil {
		return "", err
	}
	value, err := strictjson.Parse(body)
	if err != nil {
		return "", err
	}
	members, err := value.Object("operation")
	if r.Query != "" { // Rails lets a URL's parameters override the body's
		return "", err
	}
	operation, _ := members["operation"].Text()
	return operation, err
}

func lfsRefusal(status int, message string) protocol.Reply {
	body, _ := json.Marshal(map[string]string{"message": message})
	return protocol.Reply{Status: status, ContentType: "application/vnd.git-lfs+json", Body: body}
}
