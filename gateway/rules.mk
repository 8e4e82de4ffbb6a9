# SPDX-License-Identifier: Apache-2.0
#
# citadel-gateway. Go checks memory itself, so the sanitizers' build has none.

ifndef SANITIZE
all: $(BUILD)/bin/citadel-gateway

$(BUILD)/bin/citadel-gateway: $(call go_sources,gateway) $(GO_WIRE) $(GO_TOOLCHAIN) mk/c.mk
	$(RUN_GO) build -ldflags='-X main.version=$(VERSION)' -o $@ ./gateway
	@touch $@
endif

# Only the gateway's own code reports its coverage, so that the libraries are compiled once.
build/fuzz/gateway.test: $(wildcard gateway/*.go) go.mod $(GO_WIRE) $(GO_TOOLCHAIN)
	$(RUN_GO) test -c -vet=off -gcflags=-d=libfuzzer -o $@ ./gateway
	@touch $@
