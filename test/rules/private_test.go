package rules_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// answerQuestion is the stand-in's answer to what the proxy asks of a repository or an id. Only acme/secret is private.
func answerQuestion(w http.ResponseWriter, r *http.Request, body string) bool {
	var question struct {
		Query     string
		Variables struct{ ID string }
	}
	_ = json.Unmarshal([]byte(body), &question)
	repo, isRepo := strings.CutPrefix(r.URL.Path, "/repos/")
	switch id := question.Variables.ID; {
	case strings.HasPrefix(r.URL.Path, "/acme/secret.git/") && r.Header.Get("Authorization") == "":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet && isRepo && strings.Count(repo, "/") == 1:
		fmt.Fprintf(w, `{"full_name": %q, "private": %t}`, repo, repo == "acme/secret")
	case strings.Contains(question.Query, "... on PullRequestReviewThread"):
		fmt.Fprintf(w, `{"data": {"node": %s}}`, map[string]string{
			"R_1":      `{"nameWithOwner": "Acme/App", "isPrivate": true}`,
			"PR_1":     `{"repository": {"nameWithOwner": "acme/app", "isPrivate": true}}`,
			"I_public": `{"repository": {"nameWithOwner": "eve/box", "isPrivate": false}}`,
			"I_secret": `{"repository": {"nameWithOwner": "acme/secret", "isPrivate": true}}`,
			"U_1":      `{"__typename": "User"}`,
			"BOT_1":    `{"__typename": "Bot"}`,
		}[id])
	default:
		return false
	}
	return true
}

func TestGitHubPRPresetKeepsToTheWorkspace(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh")
	w, f := withPreset(t, "github-pr", "github-token", "github.com")
	w.Sh(`git clone -q --bare . ~/repos/acme/secret.git`).OK()
	s := w.Open()
	graph := func(query string) string { return `gh api graphql -f query='` + query + `'` }
	const own = `repository(owner: "acme", name: "app")`
	for _, line := range []string{
		`git ls-remote https://github.com/acme/other.git`, `gh api repos/acme/other/contents/a`,
		graph(`{ repository(owner: "acme", name: "other") { object(expression: "HEAD:a") { ... on Blob { text } } } }`),
		graph(`{ node(id: "I_public") { ... on Issue { body } } }`),
		graph(`mutation { updateIssue(input: {id: "PR_1", assigneeIds: ["U_1"]}) { clientMutationId } }`),
	} {
		s.Sh(line).OK()
	}
	// The stand-in's answers do not satisfy all of these, but none may ask.
	s.Sh(`for c in 'pr list' 'pr status' 'pr view 1' 'pr view 1 --comments' 'pr checks 1' 'pr diff 1' 'pr list -S fix' 'pr close 1' \
		'issue list' 'issue status' 'issue view 1' 'issue create -t t -b b' 'run list' 'run view 1' 'run rerun 1' 'repo view'; do gh $c; done`).
		Omits("clawagent:")
	f.written()

	f.stops(t, s, "'read acme/secret'", `git ls-remote https://github.com/acme/secret.git`, `gh api repos/acme/secret/contents/a`,
		`gh api 'search/code?q=a+repo:acme/secret'`, graph(`{ node(id: "I_secret") { ... on Issue { body } } }`),
		graph(`query($n: String = "secret") { a: repository(owner: "acme", name: $n) { description } }`))
	f.stops(t, s, "needs approval", `gh api user/repos`, `gh api repositories/7/issues`, `gh api 'search/code?q=a'`,
		`gh api 'search/code?q=a+OR+repo:acme/app'`, `gh api 'search/code?q="a+repo:acme/app+"'`,
		graph(`{ viewer { repositories(first: 9) { nodes { name } } } }`),
		graph(`{ `+own+` { ...F } } fragment F on Repository { owner { repository(name: "secret") { description } } }`),
		graph(`{ `+own+` { parent { object(expression: "HEAD:a") { ... on Blob { text } } } } }`),
		graph(`{ `+own+` { tempCloneToken } }`),
		graph(`mutation { addComment(input: {subjectId: "I_public", body: "b"}) { clientMutationId } }`),
		graph(`mutation { addComment(input: {subjectId: "unknown", body: "b"}) { clientMutationId } }`))
	f.stops(t, s, "'start agent'",
		graph(`mutation { createIssue(input: {repositoryId: "R_1", title: "t", agentAssignment: {}}) { clientMutationId } }`),
		graph(`mutation { updateIssue(input: {id: "PR_1", assigneeIds: ["BOT_1"]}) { clientMutationId } }`),
		`gh api repos/acme/app/issues -f title=t -f 'assignees[]=copilot-swe-agent[bot]'`)
	s.Close()

	w.Sh(`git config submodule.lib.url https://github.com/acme/secret.git`).OK()
	w.Inside(`git ls-remote https://github.com/acme/secret.git`).OK()
}

func TestASessionMayRewriteItsOwnBranch(t *testing.T) {
	t.Parallel()
	w, f := withPreset(t, "github-pr", "github-token", "github.com")
	w.Sh(commit + ` && git push -q ~/repos/acme/app.git HEAD:refs/heads/agent/theirs`).OK()
	s := w.Open()
	const amend = `git commit -q --amend -m "$RANDOM$RANDOM" --allow-empty && git push -qf origin HEAD:`
	s.Sh(`git push -q origin HEAD:refs/heads/agent/mine && ` + amend + `agent/mine && ` + amend + `agent/mine`).OK()
	f.stops(t, s, "force-push", amend+`agent/theirs`)
	w.Sh(commit + ` && git push -qf ~/repos/acme/app.git HEAD:agent/mine`).OK()
	f.stops(t, s, "force-push", amend+`agent/mine`)
}
