# The rules that `init` used to copy into a config. A route that still has them gets its preset's rules in their place.
gh:
  - host: api.github.com
    deny: &deny
      - DELETE /repos/*/*
      - DELETE /repositories/*
      - POST /repos/*/*/transfer
      - POST /repositories/*/transfer
      - /repos/*/*/keys**
      - /repositories/*/keys**
      - /user/keys**
      - /user/gpg_keys**
      - /user/ssh_signing_keys**
    ask: &ask
      - PUT /**/pulls/*/merge**
      - POST /**/merges
      - POST,PATCH,DELETE /**/git/refs/** # Only the body says whether that is by force.
      - POST /**/branches/**/rename
      # Administration. GitHub takes POST for PATCH.
      - POST,PATCH /repos/*/*
      - POST,PUT,PATCH,DELETE /orgs/**
      - POST,PUT,PATCH,DELETE /organizations/**
      - POST,PUT,PATCH,DELETE /teams/**
      - POST,PUT,PATCH,DELETE /enterprises/**
      - POST,PUT,PATCH,DELETE /user/installations/**
      - POST,PUT,PATCH,DELETE /user/memberships/**
      - POST,PUT,PATCH,DELETE /user/repository_invitations/**
      # gh never names a repository by its number.
      - POST,PUT,PATCH,DELETE /repositories/**
      - POST,PUT,PATCH,DELETE /repos/*/*/collaborators/**
      - POST,PUT,PATCH,DELETE /repos/*/*/invitations/**
      - POST,PUT,PATCH,DELETE /repos/*/*/hooks**
      - POST,PUT,PATCH,DELETE /repos/*/*/branches/**/protection**
      - POST,PUT,PATCH,DELETE /repos/*/*/rulesets**
      - POST,PUT,PATCH,DELETE /repos/*/*/*/secrets/**
      - POST,PUT,PATCH,DELETE /repos/*/*/environments/**
      - POST,PUT,PATCH,DELETE /repos/*/*/actions/permissions**
      - POST,PUT,PATCH,DELETE /repos/*/*/actions/runners/**
      - POST,PUT,PATCH,DELETE /repos/*/*/pages**
      - POST,PUT,PATCH,DELETE /repos/*/*/*vulnerability*
      - POST,PUT,PATCH,DELETE /repos/*/*/automated-security-fixes
    graphql:
      ask: &mutations
        - mutation mergePullRequest
        - mutation mergeBranch
        - mutation enqueuePullRequest
        - mutation enablePullRequestAutoMerge
        - mutation updateRef*
        - mutation updatePullRequestBranch
        - mutation deleteRef
        - mutation *Repository
        - mutation updateRepository*
        - mutation *BranchProtectionRule
        - mutation *Ruleset
        - mutation *Environment
        - mutation *Enterprise*
        - mutation *Organization*
        - mutation *Collaborator*
        - mutation *IpAllowList*
git:
  - host: github.com
    git:
      ask: &forced ['force-push,delete **']
github-pr:
  - host: github.com
    allow: [GET /**, HEAD /**, POST /*/*/git-upload-pack, POST /*/*/git-receive-pack, /*/*/info/lfs/**]
    otherwise: ask
    git:
      ask: *forced
      # {remote} stands for the remotes that you gave the workspace.
      allow: ['fetch **', 'push {remote}:refs/heads/agent/**']
      otherwise: ask
  - host: api.github.com
    deny: *deny
    ask: *ask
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
      ask: *mutations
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
gh-readonly:
  - host: api.github.com
    deny: *deny
    ask: *ask
    allow: [GET /**, HEAD /**, POST /graphql]
    graphql: {ask: *mutations, deny: ['mutation *']}
  - host: github.com
    allow: [GET /**, HEAD /**, POST /*/*/git-upload-pack]
    git: {ask: *forced}
gitlab:
  - host: gitlab.com
    # CI variables are secrets, and the API has no repository to push to.
    ask: [/api/v4/**/variables**, /api/**.git/**]
    allow:
      - GET /**
      - HEAD /**
      - POST /**.git/git-upload-pack
      - POST /**.git/git-receive-pack
      - /**.git/info/lfs/**
      - /**.git/gitlab-lfs/**
      - POST /api/graphql
      # {remote} stands for the remotes that you gave the workspace.
      # To edit a merge request or comment on it asks, since the text may hold /merge.
      - POST /api/v4/projects/{remote}/merge_requests
      - POST /api/v4/projects/{remote}/issues
      - PUT /api/v4/projects/{remote}/issues/*
      - POST /api/v4/projects/{remote}/issues/*/notes
    otherwise: ask
    git:
      allow: ['fetch **', 'push {remote}:refs/heads/agent/**']
      otherwise: ask
    graphql:
      path: /api/graphql
      allow: ['query *']
      otherwise: ask
aws:
  - host: '**.amazonaws.com'
    aws:
      ask: ['* DELETE', '* *Delete*', '* Terminate*', '* Purge*']
gcloud:
  - host: '**.googleapis.com'
    ask: [DELETE /**, '/**:setIamPolicy', /**/setIamPolicy]
slack:
  - host: slack.com
    # These hand out tokens, or end them.
    deny: [/api/oauth.**, /api/openid.**, /api/tooling.**, /api/auth.revoke**, /api/apps.uninstall**]
discord:
  - host: discord.com
    # A webhook's address is a credential that a revoke cannot take back.
    deny: [/**/channels/*/webhooks**, /**/guilds/*/webhooks**, /api/webhooks/*, /api/*/webhooks/*]
telegram:
  - host: api.telegram.org
    deny:
      # A webhook would go on sending the bot's messages away after a revoke.
      - /**/setWebhook**
      - /**/logOut**
      - /**BotToken**
      # With no method in the path, the server takes one from the body.
      - /*/
      - /*/test/**
# gh-readonly also allowed gh only these commands:
# (?s)^(auth|gist|issue|label|pr|release|repo|run|workflow) (list|view|status|diff|checks|checkout|clone|download|watch)( .*)?$
