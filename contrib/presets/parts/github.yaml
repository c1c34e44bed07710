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
        # Only the body says whether a ref is moved by force. GitHub takes POST for PATCH.
        - POST,PATCH,DELETE /**/git/refs/**
        - POST /**/branches/**/rename
        # Administration.
        - POST,PATCH /repos/*/*
        - POST,PATCH /repositories/*
        - POST,PATCH,DELETE /orgs/*
        - POST,PATCH,DELETE /organizations/*
        - POST,PUT,PATCH,DELETE /**/collaborators/*
        - POST,PUT,PATCH,DELETE /**/invitations**
        - POST,PUT,PATCH,DELETE /**/members/*
        - POST,PUT,PATCH,DELETE /**/memberships/**
        - POST,PUT,PATCH,DELETE /**/teams**
        - POST,PUT,PATCH,DELETE /**/hooks**
        - POST,PUT,PATCH,DELETE /**/branches/**/protection**
        - POST,PUT,PATCH,DELETE /**/rulesets**
        - POST,PUT,PATCH,DELETE /**/secrets/**
        - POST,PUT,PATCH,DELETE /**/environments/**
        - POST,PUT,PATCH,DELETE /**/actions/permissions**
        - POST,PUT,PATCH,DELETE /**/actions/runners/**
      graphql:
        ask:
          - mutation mergePullRequest
          - mutation mergeBranch
          - mutation enqueuePullRequest
          - mutation enablePullRequestAutoMerge
          - mutation updateRef*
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
