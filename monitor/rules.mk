# SPDX-License-Identifier: Apache-2.0

# The policy module and the formats, which the CLI links too, with -lsqlite3 -lsodium -lprotobuf-c.
# The archive carries the messages that it uses.
$(BUILD)/lib/libcitadel-policy.a: $(call objects,$(wildcard monitor/policy/*.c monitor/formats/*.c)) \
		$(call proto_objects,bundle calls client envelope link log order)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcsD $@ $^

FLAGS_monitor/policy/arena.c := $(if $(SANITIZE),-DARENA_UNSHARED)

MONITOR_PARTS = $(call objects,$(wildcard monitor/*.c monitor/audit/*.c monitor/store/*.c)) \
	$(BUILD)/lib/libcitadel-policy.a
MONITOR_LIBS := -lsqlite3 -lsodium -lprotobuf-c -pthread

all: $(BUILD)/bin/citadel-monitor

$(BUILD)/bin/citadel-monitor: $(MONITOR_PARTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MONITOR_LIBS)
