# SPDX-License-Identifier: Apache-2.0

ifndef SANITIZE
test-programs: $(BUILD)/tests/flood

$(BUILD)/tests/flood: $(call objects,tests/flood/flood.c) $(BUILD)/lib/libcitadel-ifc.so
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -pthread -o $@ $< -L$(BUILD)/lib -lcitadel-ifc -Wl,-rpath,'$$ORIGIN/../lib'
endif
