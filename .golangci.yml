version: "2"

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        bbolt:
          files: ["!${config-path}/kv/*.go"]
          deny: [{ pkg: go.etcd.io/bbolt, desc: only kv imports bbolt }]
        duckdb:
          files: ["!${config-path}/records/**"]
          deny: [{ pkg: github.com/duckdb, desc: only records imports DuckDB }]
        goja:
          files: ["!${config-path}/runtime/sandbox/**"]
          deny: [{ pkg: github.com/dop251/goja, desc: only sandbox imports goja }]
        wiring:
          files: ["!${config-path}/cli/**", "!${config-path}/app/**", "!${config-path}/web/webtest/**", "!$test"]
          deny:
            - { pkg: croft/app, desc: only cli and tests import the wiring }
            - { pkg: github.com/microsoft/typescript-go/croft$, desc: "it is slow to compile, so the wiring hands it to the worker" }
        # Each layer lists what of Croft it may import. A name covers the packages below it, unless it ends in $.
        plumbing:
          files: ["${config-path}/internal/**", "!$test"]
          list-mode: lax
          deny: &croft [{ pkg: croft/, desc: "imports point down; see docs/architecture.md" }]
          allow: [croft/internal/]
        kv:
          files: ["${config-path}/kv/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv]
        account:
          files: ["${config-path}/oauth/account/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth/account]
        oauth:
          files: ["${config-path}/oauth/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth]
        records:
          files: ["${config-path}/records/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth/account, croft/records]
        assets:
          files: ["${config-path}/assets/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth/account, croft/records, croft/assets]
        runtime:
          files: ["${config-path}/runtime/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth/account, croft/records, croft/assets, croft/runtime, croft/examples$]
        runtime-store:
          files: ["${config-path}/runtime/store/**", "${config-path}/runtime/notify/**", "!$test"]
          deny: [{ pkg: croft/runtime/engine, desc: "the engine uses store and notify, not the reverse" }]
        runtime-engine:
          files: ["${config-path}/runtime/engine/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth/account, croft/runtime/effect, croft/runtime/notify, croft/runtime/sandbox, croft/runtime/store, croft/runtime/workflow]
        agent:
          files: ["${config-path}/agent/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth/account, croft/records, croft/assets, croft/runtime, croft/agent]
        mcp:
          files: ["${config-path}/mcp/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth, croft/records, croft/assets, croft/runtime, croft/mcp, croft/docs$, croft/examples$]
        web:
          files: ["${config-path}/web/**", "!${config-path}/web/webtest/**", "!$test"]
          list-mode: lax
          deny: *croft
          allow: [croft/internal/, croft/kv, croft/oauth, croft/records, croft/assets, croft/runtime, croft/agent, croft/web]
        # Inside web: router → pages → graph → ui → request. Pages share only recent runs and the scope inputs.
        web-request:
          files: ["${config-path}/web/request/**", "!$test"]
          list-mode: lax
          deny: &web [{ pkg: croft/web, desc: "see the package comment of web" }]
        web-ui:
          files: ["${config-path}/web/ui/**", "${config-path}/web/graph/**", "!$test"]
          list-mode: lax
          deny: *web
          allow: [croft/web/request, croft/web/ui]
        web-pages:
          files: ["${config-path}/web/artifact/**", "${config-path}/web/auth/**", "${config-path}/web/chat/**", "${config-path}/web/connection/**", "${config-path}/web/data/**", "${config-path}/web/run/**", "${config-path}/web/search/**", "!$test"]
          list-mode: lax
          deny: *web
          allow: [croft/web/request, croft/web/ui, croft/web/graph]
        web-pages-with-runs:
          files: ["${config-path}/web/canvas/**", "${config-path}/web/workflow/**", "!$test"]
          list-mode: lax
          deny: *web
          allow: [croft/web/request, croft/web/ui, croft/web/graph, croft/web/run]
        web-settings:
          files: ["${config-path}/web/settings/**", "!$test"]
          list-mode: lax
          deny: *web
          allow: [croft/web/request, croft/web/ui, croft/web/auth]
    forbidigo:
      forbid: [{ pattern: ^rapid\.Check$, msg: "use seeded.Check, which gives the same cases every time" }]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [croft]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-serial-runners: true
