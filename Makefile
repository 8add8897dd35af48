SHELL := bash
.SHELLFLAGS := -eo pipefail -c
export PATH := $(CURDIR)/.tools/bin:$(CURDIR)/node_modules/.bin:$(PATH)

MODULES := $(dir $(shell find . -name go.mod -not -path '*/node_modules/*' -not -path '*/testdata/*' -not -path './.*'))
PROJECTS := tsconfig.json tsconfig.web.json e2e/clients runtime/sandbox/intl/generate
in_each_module = for module in $(MODULES); do (cd $$module && $(1)) || failed=1; done; exit $${failed:-0}
checksums = git ls-files -z --cached --others --exclude-standard | { xargs -0 cksum 2>/dev/null || true; } | sort

.PHONY: build test race lint bench dist torture soak fuzz

build:
	go build -o croft .

# A test that lacks its tool is skipped and named at the end; with CI set, it fails.
test: build
	@scripts/install-test-tools npm-packages chromium jq mailpit stripe-mock pebble pebble-challtestsrv
	@trap 'scripts/install-test-tools --missing' EXIT; export CROFT_BINARY='$(CURDIR)/croft'; \
		$(call in_each_module,go test -count=1 -ldflags=-w ./...)

# The engine's tests also exercise the sandbox pool. The type checker and the interpreter are left uninstrumented: they run in
# worker processes, and are the slowest to compile and to run. Their atomics stay calls, which the detector sees, because
# the linker may use their copy of a generic function such as sync.Map's for the whole program.
RACE_PACKAGES ?= ./kv/... ./internal/worker ./runtime/engine
UNINSTRUMENTED := -race=false -d=ssa/intrinsics/off
# These spend their time in one worker, and exercise no concurrency that the others do not.
RACE_SKIP ?= ^Test(RunawayCodeFailsAlone|FailuresNameTheirCauseAndLine|InterruptedRunsEndAsUninterruptedOnes)$$
race:
	go test -race -count=1 -ldflags=-w -skip '$(RACE_SKIP)' -gcflags='github.com/microsoft/typescript-go/...=$(UNINSTRUMENTED)' \
		-gcflags='github.com/dop251/goja/...=$(UNINSTRUMENTED)' $(RACE_PACKAGES)

lint:
	@scripts/install-test-tools npm-packages golangci-lint
	$(call in_each_module,go vet ./...)
	$(call in_each_module,golangci-lint run ./...)
	for project in $(PROJECTS); do tsc --project $$project; done
	@$(checksums) > .tools/checksums
	$(call in_each_module,go generate ./...)
	@$(checksums) | diff .tools/checksums - || { echo 'Generated files were out of date; commit the new ones.'; exit 1; }
	$(call in_each_module,go mod tidy -diff)

# A release archive for this platform, in dist/. VERSION=1.2.3 names it; by default git does.
dist:
	scripts/dist $(VERSION)

# Pass the driver's flags in FLAGS, such as FLAGS="-url http://127.0.0.1:8080/{workflow}" for another engine.
bench: build
	go run ./bench $(FLAGS)

# The long form of TestTorture, and then the proof that it can fail.
KILLS ?= 1000
SEED ?= 1
torture: build
	CROFT_BINARY='$(CURDIR)/croft' go test -count=1 -ldflags=-w -v -timeout 0 -run '^TestTorture$$' ./e2e -kills $(KILLS) -seed $(SEED)
	CROFT_BINARY='$(CURDIR)/croft' go test -count=1 -ldflags=-w -v -run '^TestTorture$$' ./e2e -kills 60 -break-intent

SOAK ?= 30m
soak: build
	CROFT_BINARY='$(CURDIR)/croft' go test -ldflags=-w -v -timeout 0 -run '^$$' -bench '^BenchmarkSoak$$' -benchtime 1x ./e2e -soak $(SOAK)

# Each fuzz target in turn. An input that fails is saved in its package's testdata, where make test finds it.
FUZZTIME ?= 15s
fuzz:
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | { while IFS=': ' read -r file _ target; do \
		echo "$$target"; go test -ldflags=-w -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "./$$(dirname "$$file")" || failed=1; \
	done; exit $${failed:-0}; }
