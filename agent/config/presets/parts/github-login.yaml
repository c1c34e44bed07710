http_proxy:
  routes:
    # git runs in the sandbox, hooks and all, and the proxy signs it in.
    - host: github.com
      inject: {header: Authorization, value: 'Basic x-access-token:{{github-token}}'}

profiles:
  default:
    routes: [github.com]
    # LFS objects. They get no credential.
    egress: ['**.githubusercontent.com', lfs.github.com, github-cloud.s3.amazonaws.com]
    hide: [~/.git-credentials]
