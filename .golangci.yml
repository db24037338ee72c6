version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/larder-registry/larder]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - sqlclosecheck
    - testifylint
    - tparallel
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    depguard:
      rules:
        formats-know-only-their-protocol:
          files: ["**/internal/format/**", "!$test"]
          deny:
            - { pkg: database/sql, desc: &core "a format reaches data only through internal/registry" }
            - { pkg: github.com/jackc/pgx, desc: *core }
            - { pkg: modernc.org/sqlite, desc: *core }
            - { pkg: github.com/redis, desc: *core }
            - { pkg: github.com/riverqueue, desc: *core }
            - { pkg: github.com/aws, desc: *core }
            - { pkg: github.com/larder-registry/larder/internal/store, desc: *core }
            - { pkg: github.com/larder-registry/larder/internal/blob, desc: *core }
            - { pkg: github.com/larder-registry/larder/internal/accounting, desc: *core }
            - { pkg: github.com/larder-registry/larder/internal/jobs, desc: *core }
        # This covers the formats too, so none imports another.
        formats-are-named-only-at-assembly:
          files: ["**/internal/**", "!**/internal/cli/**", "!**/internal/app/**", "!$test"]
          deny:
            - pkg: github.com/larder-registry/larder/internal/format/
              desc: only the code that assembles the program names a format
        the-rig-sees-the-product-from-outside:
          files: ["**/internal/rig/**", "**/internal/testenv/**"]
          list-mode: lax
          allow:
            - github.com/larder-registry/larder/internal/rig
            - github.com/larder-registry/larder/internal/testenv
          deny:
            - pkg: github.com/larder-registry/larder/
              desc: every package's tests import these, and they test the product as its users see it
    gocognit:
      min-complexity: 30
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: dot-imports
        - name: early-return
        - name: error-return
        - name: error-strings
        - name: file-length-limit
          arguments: [{ max: 500 }]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
    testifylint:
      # Both would have assert and require chosen by rule, not by what follows.
      disable: [require-error, float-compare]

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose, noctx, unparam]
      # A test joins a handful of strings.
      - { path: _test\.go, text: stringsbuilder }
