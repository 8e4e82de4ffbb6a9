# SPDX-License-Identifier: Apache-2.0

TEST_PACKAGES += acl attr iproute2 nano sqlite3 sudo

# Static, so that it runs in any container and under any integrity label.
ifndef SANITIZE
test-programs: $(BUILD)/tests/copy32 $(BUILD)/tests/probe $(BUILD)/tests/world

$(BUILD)/tests/copy32: tests/guest/support/copy32.c | deps
	@mkdir -p $(@D)
	$(CC) -m32 -O2 -static -nostdlib -fno-pie -fno-stack-protector -fcf-protection=none -o $@ $<

$(BUILD)/tests/probe: $(call objects,$(wildcard tests/guest/support/probe/*.c))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -static -o $@ $^

$(BUILD)/tests/world: $(call go_sources,tests/guest/support/world) $(GO_TOOLCHAIN) | deps
	$(RUN_GO) build -o $@ ./tests/guest/support/world
	@touch $@
endif
