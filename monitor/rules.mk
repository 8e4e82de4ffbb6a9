# SPDX-License-Identifier: Apache-2.0

MONITOR_PARTS = $(call objects,$(wildcard monitor/*.c monitor/*/*.c)) \
	$(BUILD)/lib/libcitadel-common.a
MONITOR_LIBS := -lsqlite3 -lsodium -lprotobuf-c -pthread

all: $(BUILD)/bin/citadel-monitor

$(BUILD)/bin/citadel-monitor: $(MONITOR_PARTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MONITOR_LIBS)
