x-preset:
  needs: [github, github-runs]
  exact: true

tools:
  gh:
    binary: /usr/bin/gh
    env: {GH_TOKEN: github-token, GH_NO_UPDATE_NOTIFIER: "1"}
    request_env: [GH_REPO, NO_COLOR]

http_proxy:
  enabled: true
  routes:
    # git runs in the sandbox, hooks and all, and the proxy signs it in.
    - host: github.com
      inject: {header: Authorization, value: 'Basic x-access-token:{{github-token}}'}
      allow: [GET /**, HEAD /**, POST /*/*/git-upload-pack, POST /*/*/git-receive-pack, /*/*/info/lfs/**]
      otherwise: ask
      git:
        # {remote} stands for the remotes that you gave the workspace.
        allow: ['fetch **', 'push {remote}:refs/heads/agent/**']
        otherwise: ask
    - host: api.github.com
      allow:
        - GET /**
        - HEAD /**
        - POST /graphql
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
      otherwise: ask
      graphql:
        # These name their repository by an opaque id, so they reach any that the token does.
        allow:
          - query *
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
        otherwise: ask
    - host: uploads.github.com
      allow: [GET /**]
      otherwise: ask

profiles:
  default:
    tools: [gh]
    # Only gh is signed in at api.github.com. Other programs may read what is public there.
    routes: [github.com, api.github.com]
    # Logs, archives, release files and LFS objects. They get no credential.
    egress: ['**.githubusercontent.com', codeload.github.com, lfs.github.com, github-cloud.s3.amazonaws.com]
    # Where gh and git keep your own login.
    hide: ['${GH_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/gh}/hosts.yml', ~/.git-credentials]
