version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    errorlint:
      errorf: false # %v is how an error is kept out of a chain on purpose
    depguard:
      # The layers of docs/architecture.md. Tests may import anything.
      rules:
        models:
          files: ["${base-path}/models/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/redeliver/redeliver/models
          deny:
            - {pkg: github.com/redeliver/redeliver, desc: it is not below this layer}
            - {pkg: os, desc: this layer does no I/O}
            - {pkg: net$, desc: this layer does no I/O}
            - {pkg: net/http, desc: this layer does no I/O}
            - {pkg: database/sql, desc: this layer does no I/O}
            - {pkg: github.com/jackc/pgx, desc: this layer does no I/O}
        properties:
          files: ["${base-path}/properties/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/redeliver/redeliver/models
            - github.com/redeliver/redeliver/properties
            - github.com/redeliver/redeliver/internal/jsonleaf
            - github.com/redeliver/redeliver/internal/sqltext
          deny:
            - {pkg: github.com/redeliver/redeliver, desc: it is not below this layer}
            - {pkg: os, desc: this layer does no I/O}
            - {pkg: net$, desc: this layer does no I/O}
            - {pkg: net/http, desc: this layer does no I/O}
            - {pkg: database/sql, desc: this layer does no I/O}
            - {pkg: github.com/jackc/pgx, desc: this layer does no I/O}
        faults:
          files: ["${base-path}/faults/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/redeliver/redeliver/models
            - github.com/redeliver/redeliver/faults
            - github.com/redeliver/redeliver/internal
          deny:
            - {pkg: github.com/redeliver/redeliver, desc: it is not below this layer}
        targets:
          files: ["${base-path}/targets/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/redeliver/redeliver/models
            - github.com/redeliver/redeliver/targets
            - github.com/redeliver/redeliver/internal
          deny:
            - {pkg: github.com/redeliver/redeliver, desc: it is not below this layer}
        reports:
          files: ["${base-path}/reports/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/redeliver/redeliver/models
            - github.com/redeliver/redeliver/reports
            - github.com/redeliver/redeliver/internal
          deny:
            - {pkg: github.com/redeliver/redeliver, desc: it is not below this layer}
        harness:
          files: ["${base-path}/harness/**", "!$test"]
          deny:
            - {pkg: github.com/redeliver/redeliver/targets/amqp, desc: broker clients stay in leaf packages}
            - {pkg: github.com/redeliver/redeliver/targets/nats, desc: broker clients stay in leaf packages}
            - {pkg: github.com/redeliver/redeliver/targets/kafka, desc: broker clients stay in leaf packages}
        harness-internal:
          files: ["${base-path}/harness/internal/**", "!$test"]
          deny:
            - {pkg: github.com/redeliver/redeliver/harness$, desc: harness imports its internal packages}
