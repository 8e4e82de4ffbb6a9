# SPDX-License-Identifier: Apache-2.0
#
# How Go is compiled. GO=PATH names a toolchain to use in place of the one that is fetched.

GO_VERSION := 1.27.5
FETCHED_GO := $(CACHE)/go/$(GO_VERSION)/bin/go
GO ?= $(FETCHED_GO)
GO_TOOLCHAIN := $(filter $(FETCHED_GO),$(GO))

# Any go command can fetch it.
BUILD_PACKAGES += ca-certificates protobuf-compiler $(if $(wildcard $(GO))$(shell command -v go),,golang-go)

RUN_GO = PATH='$(dir $(GO))':"$$PATH" GOROOT= GOTOOLCHAIN=local CGO_ENABLED=0 \
	GOMODCACHE='$(CACHE)/go/modules' GOCACHE='$(CACHE)/go/build' \
	STATICCHECK_CACHE='$(CACHE)/go/staticcheck' GOFLAGS='-buildvcs=false -modcacherw -trimpath' $(GO)

# Its path is that of its package, so it is the same for every BUILD.
GO_WIRE := build/go/wire/calls.pb.go build/go/wire/client.pb.go

go_sources = go.mod go.sum $(filter-out %_test.go,$(shell find $(1) -name '*.go'))

$(FETCHED_GO): | deps
	@mk/install-go '$(CACHE)/go/$(GO_VERSION)' $(GO_VERSION)

build/go/protoc-gen-go: go.mod $(GO_TOOLCHAIN) | deps
	$(RUN_GO) build -o $@ google.golang.org/protobuf/cmd/protoc-gen-go
	@touch $@

build/go/wire/%.pb.go: proto/%.proto build/go/protoc-gen-go
	@mkdir -p $(@D)
	protoc -Iproto --plugin=build/go/protoc-gen-go --go_out=$(@D) \
		--go_opt='paths=source_relative,M$*.proto=citadel/build/go/wire' $<
