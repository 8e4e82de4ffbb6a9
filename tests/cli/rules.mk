# SPDX-License-Identifier: Apache-2.0

TEST_PACKAGES += g++ graphviz restic

test-programs: $(BUILD)/tests/library-client

# Linked as a user's program would be, against the shared library.
$(BUILD)/tests/library-client: $(call objects,tests/cli/library-client.c) \
		$(BUILD)/lib/libcitadel-ifc.so
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -pthread -o $@ $< -L$(BUILD)/lib -lcitadel-ifc -Wl,-rpath,'$$ORIGIN/../lib'
