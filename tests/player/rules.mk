# SPDX-License-Identifier: Apache-2.0

ifndef SANITIZE
test-programs: $(BUILD)/tests/player

# Static, so that its forks are cheap and no mapping stands in the way of a label.
$(BUILD)/tests/player: $(call objects,tests/player/player.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -static -o $@ $^
endif
