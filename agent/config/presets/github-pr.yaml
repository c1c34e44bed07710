x-preset:
  needs: [parts/github, parts/github-proposals, parts/gh, parts/github-login]
  takes: [branches]

profiles:
  default:
    # Only gh is signed in here. Other programs may read what is public.
    routes: [api.github.com]
