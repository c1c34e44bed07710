x-preset:
  entry: {name: kubectl, host: <% quote .Host %>}
  notes: [<% quote "kubectl inside uses the context " .Context "; it reads freely, asks to change anything, and gets no secrets" %>]
  files:
<%- if .CA %>
    <% quote .Files "-ca.pem" %>: <% quote .CA %>
<%- end %>
    <% quote .Files ".yaml" %>: |
      # What kubectl reads in a session. It holds no credential, since the proxy signs kubectl in.
      apiVersion: v1
      kind: Config
      current-context: <% quote .Context %>
      contexts:
        - name: <% quote .Context %>
          context: {cluster: clawagent, user: clawagent, namespace: <% quote .Namespace %>}
      clusters:
        - {name: clawagent, cluster: {server: <% quote .Server %>}}
      users:
        - {name: clawagent, user: {token: none}}

credentials:
  <% .Name %>:
    source: <% quote .Source %>
    hosts: [<% quote .Host %>]

http_proxy:
  enabled: true
<%- if .ConnectTo %>
  connect_to:
    <% quote .Host %>: <% quote .ConnectTo %>
<%- else %>
  allow_private: [<% quote .Host %>]
<%- end %>
  routes:
    - host: <% quote .Host %>
<%- if .CA %>
      ca: <% quote .Files "-ca.pem" %>
<%- end %>
<%- if .ServerName %>
      server_name: <% quote .ServerName %>
<%- end %>
<%- if .Impersonate %>
      impersonate: <% .Impersonate %>
<%- end %>
<%- if .Certificate %>
      client_cert: <% .Name %>
<%- else %>
      inject: {header: Authorization, value: <% quote "Bearer {{" .Name "}}" %>}
<%- end %>

profiles:
  default:
    routes: [<% quote .Host %>]
    read: [<% quote .Files ".yaml" %>]
    vars:
      KUBECONFIG: <% quote .Files ".yaml" %>
