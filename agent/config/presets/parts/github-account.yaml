# Reads that span all that the token can reach.
http_proxy:
  routes:
    - host: api.github.com
      allow:
        - GET /gists**
        - GET /issues
        - GET /notifications**
        - GET /orgs/*/issues
        - GET /orgs/*/members
        - GET /orgs/*/repos
        - GET /orgs/*/rulesets**
        - GET /user/issues
        - GET /user/orgs
        - GET /user/repos
        - GET /user/starred**
        - GET /users/*/events**
        - GET /users/*/gists
        - GET /users/*/orgs
        - GET /users/*/received_events
        - GET /users/*/repos
