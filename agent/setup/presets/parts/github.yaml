x-preset:
  secrets: {github-token: gh auth token | clawagent secret set github-token}

credentials:
  github-token:
    source: store:github-token
    # It goes only to these hosts. Tools hold a placeholder.
    hosts: [api.github.com, github.com, uploads.github.com]

http_proxy:
  enabled: true
  routes:
    # These rules hold whatever a tool's arguments were.
    - host: api.github.com
      deny:
        - DELETE /repos/*/*
        - DELETE /repositories/*
        - POST /repos/*/*/transfer
        - POST /repositories/*/transfer
        - /repos/*/*/keys**
        - /repositories/*/keys**
        - /user/keys**
        - /user/gpg_keys**
        - /user/ssh_signing_keys**
      ask:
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
        ask:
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
    - host: github.com
      git:
        ask: ['force-push,delete **']
