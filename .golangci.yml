version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: internal/door/}
      - {linters: [forbidigo], path: _test\.go}
  settings:
    errorlint:
      comparison: false # system calls return bare errno values
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        proto:
          files: ["${config-path}/proto/**"]
          deny:
            - {pkg: clawagent/, desc: proto imports nothing of ours}
        backends:
          files: ["${config-path}/backends/**", "${config-path}/internal/**"]
          list-mode: lax
          allow: [clawagent/internal, clawagent/backends/internal]
          deny:
            - {pkg: clawagent/, desc: backends and internal import only internal}
        sandbox:
          files: ["${config-path}/sandbox/**", "${config-path}/cmd/claw-shim/**", "${config-path}/cmd/claw-run/**"]
          list-mode: lax
          allow: [clawagent/proto, clawagent/internal, clawagent/sandbox, clawagent/cmd/internal]
          deny:
            - {pkg: clawagent/, desc: the sandbox side imports only proto and internal}
        pure:
          files: ["**/internal/{rule,authority}/**", "!$test"]
          deny:
            - {pkg: os, desc: rule and authority do no I/O}
            - {pkg: sync, desc: rule and authority take no locks}
            - {pkg: clawagent/agent/internal/session, desc: a view is computed from data alone}
        classify:
          files: ["**/internal/classify/**"]
          deny:
            - {pkg: clawagent/agent/internal/session, desc: the gate's engine knows no session}
        doors:
          files: ["**/internal/{door,webhook}/**"]
          list-mode: lax
          allow: [clawagent/agent/internal/door/proxy/, clawagent/agent/internal/door/db] # their own parts
          deny:
            - {pkg: clawagent/agent/internal/door, desc: doors do not import each other}
            - {pkg: clawagent/agent/internal/webhook, desc: doors do not import each other}
            - {pkg: clawagent/backends, desc: a door gets secrets only from a permit}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^config\.Config$|^session\.Table$', msg: a door sees only the view}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
  build-tags: [heavy]
