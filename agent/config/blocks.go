package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"clawagent/agent/policy/rule"
)

// GitRules is a route's git block.
type GitRules struct {
	Rules
	// RewriteOwn lets a forced push pass where a plain one would, if the session made the branch and was the last to push to it.
	RewriteOwn bool `yaml:"rewrite_own"`
}

// GraphQLRules is a route's graphql block.
type GraphQLRules struct {
	Rules
	Path string `yaml:"path"`
	// Nested, if set, lists the fields below the root that may have fields of their own. Any other is an operation too.
	Nested []string `yaml:"nested"`
}

// MCPRules is a route's mcp block.
type MCPRules struct {
	Rules
	Path string `yaml:"path"` // or "" for the whole host
}

// A Block is a route's rules for one protocol.
type Block struct {
	Protocol string // its key in the route
	Rules    *Rules
}

// Blocks returns the blocks that the route has.
func (r *Route) Blocks() []Block { return r.blocks }

func (r *Route) checkBlocks(d *decoder) {
	add := func(protocol string, rules *Rules, grammar rule.Grammar) {
		if rules != nil {
			rules.check(d, r.Key+"."+protocol, "the route "+r.Host, grammar)
			r.blocks = append(r.blocks, Block{protocol, rules})
		}
	}
	if r.Git != nil {
		add("git", &r.Git.Rules, gitGrammar)
	}
	if r.GraphQL != nil {
		add("graphql", &r.GraphQL.Rules, graphQLGrammar)
		r.GraphQL.Path = cmp.Or(r.GraphQL.Path, "/graphql")
		d.mountPath(r.Key+".graphql.path", r.GraphQL.Path, "/api/graphql")
	}
	if r.MCP != nil {
		add("mcp", &r.MCP.Rules, mcpGrammar)
		d.mountPath(r.Key+".mcp.path", cmp.Or(r.MCP.Path, "/"), "/mcp")
	}
	add("github", r.GitHub, gitHubGrammar)
	add("kubernetes", r.Kubernetes, kubernetesGrammar)
	add("aws", r.AWS, awsGrammar)
	add("gcs", r.GCS, gcsGrammar)
	if r.OCI != nil {
		add("oci", &r.OCI.Rules, ociGrammar)
	}
}

func (d *decoder) mountPath(key, path, example string) {
	if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "*?%") {
		d.fail(key, "must be one plain path; write it like %s", example)
	}
}

// UsesRemotes reports whether any of the route's rules is about the workspace's remotes.
func (r *Route) UsesRemotes() bool {
	uses := func(lists ...[]string) bool {
		return slices.ContainsFunc(lists, func(rules []string) bool {
			return slices.ContainsFunc(rules, func(text string) bool { return strings.Contains(text, rule.RemoteWord) })
		})
	}
	return uses(r.Allow, r.Ask, r.Deny) || slices.ContainsFunc(r.blocks, func(b Block) bool {
		return uses(b.Rules.Allow, b.Rules.Ask, b.Rules.Deny)
	})
}

var gitGrammar = rule.Grammar{
	Verbs:   []string{"fetch", "push", "force-push", "delete", "push-option"},
	Example: "push acme/*:refs/heads/agent/**",
	Remotes: true,
	Check: func(verb, object string) error {
		repo, ref, hasRef := strings.Cut(object, ":")
		switch {
		case strings.HasSuffix(repo, ".git") || strings.HasPrefix(repo, "/"):
			return errors.New("write the repository like acme/app, with no .git")
		case verb == "fetch" && hasRef:
			return errors.New("fetch takes a repository with no ref; give it a rule of its own")
		case !slices.Contains([]string{"push", "force-push", "delete"}, verb):
			return nil
		case !hasRef && !strings.Contains(repo, "**") && repo != "*":
			return errors.New("add the refs, as in acme/app:refs/heads/main or acme/app:**")
		case hasRef && !strings.HasPrefix(ref, "refs/") && !strings.Contains(ref, "**"):
			return errors.New("write the whole ref, as in refs/heads/main, or ** for any")
		}
		return nil
	},
}

var graphQLGrammar = rule.Grammar{
	Verbs:   []string{"query", "mutation", "subscription", "select"},
	Example: "mutation createPullRequest",
	Check: func(_, object string) error {
		if strings.ContainsAny(object, " ,(") {
			return errors.New("a rule names one root field, with no arguments")
		}
		return nil
	},
}

var gitHubGrammar = rule.Grammar{Verbs: []string{"read", "write", "reach", "start"}, Example: "read acme/*", Remotes: true}

var gcsGrammar = rule.Grammar{Verbs: []string{"upload", "configure"}, Example: "upload my-bucket"}

var mcpGrammar = rule.Grammar{Verbs: []string{"call", "read", "prompt", "method"}, Example: "call search*"}

var kubernetesGrammar = rule.Grammar{
	Verbs:   []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"},
	Example: "get,list,watch dev/**",
	Check: func(_, object string) error {
		if !strings.Contains(object, "/") && !strings.Contains(object, "**") && object != "*" {
			return errors.New("write NAMESPACE/RESOURCE, as in dev/pods, */secrets or -/nodes")
		}
		return nil
	},
}
