package github

import (
	"slices"
	"strings"

	"clawagent/agent/door/http/protocol/graphql"
)

// The graph leads from any object to all that the token can read. So these lists say which steps are known to be safe.
var (
	// Inside are the fields that lead from an object of a repository to another of the same.
	Inside = strings.Fields(`nodes edges node pageInfo repository issue issues issueOrPullRequest pullRequest pullRequests
		comments comment commentEdge issueComment subject labelable assignable label labels milestone milestones
		reactionGroups reviews latestReviews reviewRequests reviewThreads files commits commit authors committer parents
		mergeCommit potentialMergeCommit autoMergeRequest statusCheckRollup status contexts checkRunCountsByState
		statusContextCountsByState checkSuite workflowRun workflow baseRef baseRepository branchProtectionRule compare
		defaultBranchRef ref refs target object entries history release releases latestRelease releaseAssets
		issueTemplates pullRequestTemplates contactLinks fundingLinks licenseInfo codeOfConduct primaryLanguage languages`)
	// outside are those that may lead out of it. Beyond them only names may be read.
	outside = strings.Fields(`nodes edges node pageInfo author editor actor mergedBy enabledBy creator owner user users
		assignees assignedActors assignableUsers suggestedActors mentionableUsers watchers stargazers reactors
		requestedReviewer organization team teams repository parent templateRepository headRef headRepository
		headRepositoryOwner defaultBranchRef closingIssuesReferences closedByPullRequestsReferences issueType issueTypes
		project projects projectsV2 projectCards projectItems column fieldValueByName repositoryTopics topic`)
	names = strings.Fields(`__typename id databaseId name nameWithOwner login slug number url resourcePath sshUrl title
		description state closed optionId avatarUrl totalCount hasNextPage endCursor isPrivate viewerPermission
		hasIssuesEnabled hasWikiEnabled mergeCommitAllowed rebaseMergeAllowed squashMergeAllowed`)

	// A mutation's input has the ids of what it changes, those of assignees, and values that reach nothing else.
	targets = strings.Fields(`id repositoryId headRepositoryId pullRequestId issueId subjectId labelableId assignableId
		pullRequestReviewThreadId duplicateIssueId`)
	assignees = strings.Fields(`assigneeIds actorIds`)
	values    = strings.Fields(`clientMutationId title body baseRefName headRefName draft maintainerCanModify state
		stateReason issueTemplate issueTypeId labelIds milestoneId union userIds userLogins teamIds teamSlugs actorLogins`)
)

func (r *reader) graphQL() error {
	roots, err := graphql.Roots(r.Request)
	for _, root := range roots {
		if root.Operation == "mutation" {
			r.mutation(root)
		} else if r.places {
			r.query(root)
		}
	}
	return err
}

func (r *reader) query(root graphql.Field) {
	switch root.Name {
	case "__typename", "__type", "__schema", "rateLimit":
		return
	case "viewer", "user", "organization", "repositoryOwner":
		r.namesOnly(root.Fields)
		return
	case "repository":
		r.read(strings.Join(slices.Concat(root.Values("owner"), []string{"/"}, root.Values("name")), ""))
		if len(root.Values("owner")) != 1 || len(root.Values("name")) != 1 {
			r.add("reach", root.Name)
		}
	case "node", "nodes":
		for _, id := range root.Arguments {
			_, repo := r.byID(id.Value)
			r.readFound(id.Value, repo)
		}
	case "search":
		if slices.Contains(root.Values("type"), "USER") {
			r.namesOnly(root.Fields)
			return
		}
		r.search("issues", root.Values("query"))
	default:
		r.add("reach", root.Name)
	}
	r.within(root.Fields)
}

func (r *reader) mutation(root graphql.Field) {
	placed := false
	for _, argument := range root.Arguments {
		key := strings.TrimPrefix(argument.Name, "input.")
		r.noticeSummons(argument.Value)
		r.noticeSummons(strings.Split(key, ".")...)
		switch {
		case slices.Contains(targets, key) && r.places:
			if _, repo := r.byID(argument.Value); repo.Name == "" {
				r.add("reach", argument.Value)
			} else {
				r.add("write", r.spelled(repo.Name))
			}
			placed = true
		case slices.Contains(assignees, key):
			if kind, _ := r.byID(argument.Value); kind != "User" {
				r.add("start", "agent")
			}
		case !slices.Contains(values, key):
			r.add("reach", key)
		}
	}
	if !placed {
		r.add("reach", root.Name)
	}
	r.within(root.Fields)
}

// within checks what is selected of an object in a repository that has been judged.
func (r *reader) within(fields []graphql.Field) {
	for _, f := range fields {
		switch {
		case f.Name == "tempCloneToken", f.Name == "repository" && f.Arguments != nil:
			r.add("reach", f.Name)
		case f.Fields == nil:
		case slices.Contains(Inside, f.Name):
			r.within(f.Fields)
		default:
			r.namesOnly([]graphql.Field{f})
		}
	}
}

func (r *reader) namesOnly(fields []graphql.Field) {
	for _, f := range fields {
		switch {
		case f.Fields == nil && slices.Contains(names, f.Name):
		case f.Fields != nil && slices.Contains(outside, f.Name) && (f.Name != "repository" || f.Arguments == nil):
			r.namesOnly(f.Fields)
		default:
			r.add("reach", f.Name)
		}
	}
}
