x-preset:
  exact: true
  secrets: {gitlab-token: glab config get token --host gitlab.com | clawagent secret set gitlab-token}

credentials:
  gitlab-token:
    source: store:gitlab-token
    hosts: [gitlab.com]

http_proxy:
  enabled: true
  routes:
    # git and glab run in the sandbox, and the proxy signs them in.
    - host: gitlab.com
      inject: {header: Authorization, value: 'Basic oauth2:{{gitlab-token}}'}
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

profiles:
  default:
    routes: [gitlab.com]
    env: {GITLAB_TOKEN: gitlab-token}
    # Where glab and git keep your own login.
    hide: ['${GLAB_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/glab-cli}/config.yml', ~/.git-credentials]
