# What every GitHub preset has. The rules hold whatever a tool's arguments were.
credentials:
  github-token:
    source: store:github-token
    hosts: [api.github.com, github.com, uploads.github.com]

http_proxy:
  routes:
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
      # Not listed, since they show secrets: webhooks, variables and secret scanning.
      allow:
        - GET,HEAD /repos/*/*
        - GET /repos/*/*/actions/artifacts**
        - GET /repos/*/*/actions/cache/usage
        - GET /repos/*/*/actions/caches
        - GET /repos/*/*/actions/jobs/**
        - GET /repos/*/*/actions/runs**
        - GET /repos/*/*/actions/workflows**
        - GET /repos/*/*/activity
        - GET /repos/*/*/assignees**
        - GET /repos/*/*/attestations/**
        - GET /repos/*/*/branches**
        - GET /repos/*/*/check-runs/**
        - GET /repos/*/*/check-suites/**
        - GET /repos/*/*/code-scanning/alerts**
        - GET /repos/*/*/codeowners/errors
        - GET /repos/*/*/collaborators**
        - GET /repos/*/*/comments**
        - GET /repos/*/*/commits**
        - GET /repos/*/*/community/profile
        - GET /repos/*/*/compare/**
        - GET /repos/*/*/contents**
        - GET /repos/*/*/contributors
        - GET /repos/*/*/dependabot/alerts**
        - GET /repos/*/*/dependency-graph/**
        - GET /repos/*/*/deployments**
        - GET /repos/*/*/environments
        - GET /repos/*/*/events
        - GET /repos/*/*/forks
        - GET /repos/*/*/git/**
        - GET /repos/*/*/issues**
        - GET /repos/*/*/labels**
        - GET /repos/*/*/languages
        - GET /repos/*/*/license
        - GET /repos/*/*/milestones**
        - GET /repos/*/*/pulls**
        - GET /repos/*/*/readme**
        - GET /repos/*/*/releases**
        - GET /repos/*/*/rules/**
        - GET /repos/*/*/rulesets**
        - GET /repos/*/*/stargazers
        - GET /repos/*/*/stats/**
        - GET /repos/*/*/statuses/*
        - GET /repos/*/*/subscribers
        - GET /repos/*/*/tags
        - GET /repos/*/*/tarball**
        - GET /repos/*/*/topics
        - GET /repos/*/*/zipball**
        # GitHub names a repository by its number in the link to a next page.
        - GET /repositories/*
        - GET /repositories/*/actions/artifacts
        - GET /repositories/*/actions/caches
        - GET /repositories/*/actions/runs**
        - GET /repositories/*/actions/workflows**
        - GET /repositories/*/branches
        - GET /repositories/*/commits**
        - GET /repositories/*/issues**
        - GET /repositories/*/labels
        - GET /repositories/*/milestones
        - GET /repositories/*/pulls**
        - GET /repositories/*/releases**
        - GET /repositories/*/tags
        - GET,HEAD /
        - GET /user
        - GET /users/*
        - GET /orgs/*
        - GET /orgs/*/teams
        - GET /meta
        - GET /rate_limit
        - GET /versions
        - GET /zen
        - GET /emojis
        - GET /licenses**
        - GET /gitignore/**
        - GET /advisories**
        - GET /search/code
        - GET /search/commits
        - GET /search/issues
        - GET /search/repositories
        - GET /search/topics
        - GET /search/users
        - POST /markdown
        - POST /graphql
      otherwise: ask
      graphql:
        allow: ['query *']
        otherwise: ask
    - host: github.com
      allow: [GET /**, HEAD /**, POST /*/*/git-upload-pack, POST /*/*/info/lfs/objects/batch]
      otherwise: ask
      git:
        allow: ['fetch **']
        otherwise: ask
    - host: uploads.github.com
      allow: [GET /**]
      otherwise: ask

profiles:
  default:
    # Where gh keeps your own login.
    hide: [~/.config/gh/hosts.yml]
