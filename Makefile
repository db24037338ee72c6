# Flags for one run: make run ARGS='--listen 127.0.0.1:9000'
ARGS ?=

# Only the race detector needs cgo. Without it, the binary is static, and
# building, linting and the end-to-end tests share their compiled packages.
export CGO_ENABLED := 0

.PHONY: run cluster build dist test lint generate fixture bench

run: build
	bin/larder serve $(ARGS)

# Three nodes with their real services on loopback, until Ctrl-C.
cluster:
	@scripts/tools postgres redis-server weed
	go build -o bin/cluster ./deploy/local
	bin/cluster $(ARGS)

build:
	go build -o bin/larder ./cmd/larder

# The files of a release, for all systems or for some: make dist ARGS=linux/amd64
dist:
	scripts/dist $(ARGS)

# The end-to-end tests drive the shipped binary, whose memory they bound, so the
# race detector would watch only the tests themselves. Vetting is for lint.
test: build
	@scripts/tools test
	CGO_ENABLED=1 go test -race -vet=off $(ARGS) $$(go list ./... | grep -v /e2e)
	go test -vet=off $(ARGS) ./e2e/...

lint:
	@scripts/tools lint
	go vet ./...
	.tools/bin/golangci-lint run $(ARGS)

generate:
	@scripts/tools generate
	.tools/bin/sqlc generate --file sqlc.yaml
	go test ./internal/cli -run TestDocsFollowTheCode -update

# A data folder of the present schema, which the tests of every later version must open.
fixture:
	@mkdir -p internal/app/testdata
	go test ./internal/app -count=1 -run TestStoredDataOpensWhole -keep-fixture

bench:
	@scripts/tools bench test
	go run ./bench $(ARGS)
