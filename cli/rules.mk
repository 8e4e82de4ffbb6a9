# SPDX-License-Identifier: Apache-2.0

BUILD_PACKAGES += libjansson-dev

all: $(BUILD)/bin/citadel

# Both of Citadel's libraries are linked in, so that the program runs from anywhere.
$(BUILD)/bin/citadel: $(call objects,$(wildcard cli/*.c cli/*/*.c)) \
		$(BUILD)/obj/libcitadel-tools.o $(BUILD)/lib/libcitadel-common.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -ljansson -lsqlite3 -lsodium -lprotobuf-c -pthread

$(call objects,cli/compiler/schema.c): policies/schema.sql
