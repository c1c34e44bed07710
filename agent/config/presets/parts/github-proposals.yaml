x-preset:
  replaces: [parts/github-writes, parts/github-account]

# {remote} stands for the remotes that you gave the workspace.
http_proxy:
  routes:
    - host: api.github.com
      allow:
        - POST /repos/{remote}/pulls
        - PATCH /repos/{remote}/pulls/*
        - POST /repos/{remote}/pulls/*/comments
        - POST /repos/{remote}/pulls/*/comments/*/replies
        - POST /repos/{remote}/pulls/*/requested_reviewers
        - PATCH /repos/{remote}/pulls/comments/*
        - POST /repos/{remote}/issues
        - PATCH /repos/{remote}/issues/*
        - POST /repos/{remote}/issues/*/comments
        - PATCH /repos/{remote}/issues/comments/*
        - POST /repos/{remote}/issues/*/labels
        - DELETE /repos/{remote}/issues/*/labels/*
        - POST /repos/{remote}/issues/*/assignees
        - POST /repos/{remote}/actions/runs/*/cancel
        - POST /repos/{remote}/actions/runs/*/rerun
        - POST /repos/{remote}/actions/runs/*/rerun-failed-jobs
        - POST /repos/{remote}/actions/jobs/*/rerun
      github: &own
        allow: ['read,write {remote}']
        otherwise: ask
      graphql:
        allow:
          - mutation createPullRequest
          - mutation updatePullRequest
          - mutation closePullRequest
          - mutation reopenPullRequest
          - mutation markPullRequestReadyForReview
          - mutation convertPullRequestToDraft
          - mutation requestReviews
          - mutation requestReviewsByLogin
          - mutation createIssue
          - mutation updateIssue
          - mutation closeIssue
          - mutation reopenIssue
          - mutation addComment
          - mutation updateIssueComment
          - mutation addPullRequestReviewThreadReply
          - mutation addLabelsToLabelable
          - mutation removeLabelsFromLabelable
          - mutation addAssigneesToAssignable
          - mutation replaceActorsForAssignable
          - mutation removeAssigneesFromAssignable
    - host: github.com
      allow: [POST /*/*/git-receive-pack, /*/*/info/lfs/**]
      github: *own
      git:
        rewrite_own: true
        allow:
<%- range .Branches %>
          - <% quote "push {remote}:refs/heads/" . %>
<%- end %>
