# The everyday writes of gh and git, in any repository.
http_proxy:
  routes:
    - host: api.github.com
      allow:
        - POST /repos/*/*/pulls
        - PATCH /repos/*/*/pulls/*
        - POST /repos/*/*/pulls/*/comments
        - POST /repos/*/*/pulls/*/comments/*/replies
        - POST /repos/*/*/pulls/*/requested_reviewers
        - PATCH /repos/*/*/pulls/comments/*
        - POST /repos/*/*/issues
        - PATCH /repos/*/*/issues/*
        - POST /repos/*/*/issues/*/comments
        - PATCH /repos/*/*/issues/comments/*
        - POST /repos/*/*/issues/*/labels
        - DELETE /repos/*/*/issues/*/labels/*
        - POST /repos/*/*/issues/*/assignees
        - DELETE /repos/*/*/issues/*/assignees
        - DELETE /repos/*/*/pulls/*/requested_reviewers
        - POST /repos/*/*/issues/*/reactions
        - POST /repos/*/*/issues/comments/*/reactions
        - POST /repos/*/*/pulls/comments/*/reactions
        - POST /repos/*/*/labels
        - PATCH,DELETE /repos/*/*/labels/*
        - POST /repos/*/*/milestones
        - PATCH /repos/*/*/milestones/*
        - POST /repos/*/*/releases
        - POST /repos/*/*/releases/generate-notes
        - PATCH /repos/*/*/releases/*
        - POST /repos/*/*/actions/runs/*/cancel
        - POST /repos/*/*/actions/runs/*/rerun
        - POST /repos/*/*/actions/runs/*/rerun-failed-jobs
        - POST /repos/*/*/actions/jobs/*/rerun
      github:
        ask: ['start agent']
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
          - mutation addReaction
          - mutation removeReaction
          - mutation resolveReviewThread
          - mutation unresolveReviewThread
    - host: github.com
      allow: [POST /*/*/git-receive-pack, /*/*/info/lfs/**]
      git:
        allow: ['push **']
    - host: uploads.github.com
      allow: [POST /repos/*/*/releases/*/assets]
