# SPDX-License-Identifier: Apache-2.0

# The agent is the only program in the initramfs, so it is static, which rules out sanitizers.
ifndef SANITIZE
guest: $(BUILD)/vm/agent

$(BUILD)/vm/agent: $(call objects,$(wildcard vm/agent/*.c))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -static -o $@ $^ -lcap
endif
