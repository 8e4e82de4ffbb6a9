# SPDX-License-Identifier: Apache-2.0

# The agent is the only program in the initramfs, so it is static, which rules out sanitizers.
ifndef SANITIZE
guest: $(BUILD)/vm/agent

$(BUILD)/vm/agent: $(call objects,$(wildcard vm/agent/*.c))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -static -o $@ $^ -lcap
endif

# The variants that have Debian's configuration, and what their tests run.
DISTRIBUTION_PACKAGES = $(KERNEL_DEB_PACKAGES) linux-config-6.12 btrfs-progs xfsprogs
TEST_PACKAGES += linux-config-6.12
ifneq ($(filter distribution debian,$(KERNEL)),)
BUILD_PACKAGES += $(DISTRIBUTION_PACKAGES)
guest: apparmor-parser
endif
