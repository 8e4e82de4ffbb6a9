# SPDX-License-Identifier: Apache-2.0

test-programs: $(BUILD)/tests/count-down

$(BUILD)/tests/count-down: $(call objects,tests/vm/count-down.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^
