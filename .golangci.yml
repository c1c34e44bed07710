version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: agent/door/}
      - {linters: [forbidigo], path: agent/door/(webhook|egress)/} # these also serve callers that have no session
      - {linters: [forbidigo], path: _test\.go}
  settings:
    errorlint:
      comparison: false # system calls return bare errno values
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        proto:
          files: ["${config-path}/proto/**"]
          list-mode: lax
          allow: [clawagent/internal/sys]
          deny:
            - {pkg: clawagent/, desc: proto imports only internal/sys}
        backends:
          files: ["${config-path}/backends/**", "${config-path}/internal/**", "!$test"]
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
        sides:
          files: ["${config-path}/agent/**", "${config-path}/sandbox/jail/**"]
          deny:
            - {pkg: clawagent/sandbox/run, desc: that is claw-run's side}
        pure:
          files: ["${config-path}/agent/policy/{rule,authority}/**", "!$test"]
          deny:
            - {pkg: os, desc: rule and authority do no I/O}
            - {pkg: sync, desc: rule and authority take no locks}
            - {pkg: clawagent/agent/session, desc: a view is computed from data alone}
        engine:
          files: ["${config-path}/agent/gate/**", "!${config-path}/agent/gate/trial/**", "!$test"]
          list-mode: lax
          allow: [clawagent/agent/gate]
          deny:
            - {pkg: clawagent/agent/, desc: the gate's engine knows no session and no rule}
            - {pkg: clawagent/backends, desc: the gate's engine knows no secret}
        workspace:
          files: ["${config-path}/agent/workspace/**"]
          deny:
            - {pkg: clawagent/agent/session, desc: the work on files knows no session}
            - {pkg: clawagent/backends, desc: the work on files knows no secret}
        doors:
          files: ["${config-path}/agent/door/**"]
          list-mode: lax
          allow: [clawagent/agent/door/http/, clawagent/agent/door/db, clawagent/agent/door/egress, clawagent/agent/door/mcp] # their own and their shared parts
          deny:
            - {pkg: clawagent/agent/door, desc: doors do not import each other}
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
