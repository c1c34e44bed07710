x-preset:
  needs: [parts/github, parts/github-account, parts/gh]
  replaces: [parts/github-writes, parts/github-proposals]

http_proxy:
  routes:
    - host: api.github.com
      otherwise: deny
      graphql:
        deny: ['mutation *']
        otherwise: deny
    - {host: github.com, otherwise: deny, git: {otherwise: deny}}
    - {host: uploads.github.com, otherwise: deny}

profiles:
  default:
    # LFS objects. They get no credential.
    egress: [lfs.github.com, github-cloud.s3.amazonaws.com]
