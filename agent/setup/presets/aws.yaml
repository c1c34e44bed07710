x-preset:
  secrets:
    aws-access-key-id: clawagent secret set aws-access-key-id
    aws-secret-access-key: clawagent secret set aws-secret-access-key
<%- if not .Region %>
  notes: ["no AWS region is set; add `vars: {AWS_REGION: ...}` to the profile"]
<%- end %>

credentials:
  aws:
    type: aws
<%- if .Source %>
    source: <% quote .Source %>
    cache_ttl: 5m
<%- else %>
    key_id: store:aws-access-key-id
    source: store:aws-secret-access-key
<%- end %>
    hosts: ['**.amazonaws.com']

http_proxy:
  enabled: true
  routes:
    # The CLI and the SDKs run in the sandbox with a placeholder, and the proxy signs anew.
    - host: '**.amazonaws.com'
      aws:
        ask: ['* DELETE', '* *Delete*', '* Terminate*', '* Purge*']

profiles:
  default:
    routes: ['**.amazonaws.com']
    env: {AWS_ACCESS_KEY_ID: aws, AWS_SECRET_ACCESS_KEY: aws}
    vars:
      AWS_EC2_METADATA_DISABLED: "true"
<%- if .Region %>
      AWS_REGION: <% quote .Region %>
      AWS_DEFAULT_REGION: <% quote .Region %>
<%- end %>
    # Where aws keeps your own keys.
    hide: [<% quote .Keys %>, ~/.aws/sso, ~/.aws/cli, ~/.aws/login]
