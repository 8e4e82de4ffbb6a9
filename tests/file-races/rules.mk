# SPDX-License-Identifier: Apache-2.0

ifndef SANITIZE
test-programs: $(BUILD)/tests/file-race

$(BUILD)/tests/file-race: $(call objects,tests/file-races/file-race.c) \
		$(BUILD)/lib/libcitadel-ifc.so
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -pthread -o $@ $< -L$(BUILD)/lib -lcitadel-ifc -Wl,-rpath,'$$ORIGIN/../lib'
endif
