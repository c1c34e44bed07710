x-preset: {}

credentials:
  gcloud:
<%- if .Key %>
    type: oauth2
    source: <% quote "file:" .Key %>
    oauth2:
      grant: jwt_bearer
      scopes: ['https://www.googleapis.com/auth/cloud-platform']
<%- else %>
    source: <% quote "command:" .Command %>
    # gcloud renews a token that has only a few minutes left.
    cache_ttl: 3m
<%- end %>
    hosts: ['**.googleapis.com']

http_proxy:
  enabled: true
  routes:
    - host: '**.googleapis.com'
      ask: [DELETE /**, '/**:setIamPolicy', /**/setIamPolicy]

profiles:
  default:
    routes: ['**.googleapis.com']
    # gcloud and Terraform run in the sandbox, and take a placeholder for their token.
    env: {CLOUDSDK_AUTH_ACCESS_TOKEN: gcloud, GOOGLE_OAUTH_ACCESS_TOKEN: gcloud}
    vars:
      CLOUDSDK_CORE_CHECK_GCE_METADATA: "false"
<%- if .Project %>
      CLOUDSDK_CORE_PROJECT: <% quote .Project %>
<%- end %>
    # Where gcloud keeps your own login.
    hide: [<% quote .Dir %>]
