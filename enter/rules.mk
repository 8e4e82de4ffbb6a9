# SPDX-License-Identifier: Apache-2.0
#
# citadel-enter, which starts a container's command under its label. It runs inside any image, so it
# is linked statically. The sanitizers cannot do that, so their build leaves it out.

ENTER_OBJECTS := $(call objects,$(wildcard enter/*.c) \
	$(addprefix client-lib/,device.c error.c label.c result.c)) $(call proto_objects,client calls)

ifndef SANITIZE
all: $(HELPERS)/citadel-enter
endif

$(HELPERS)/citadel-enter: $(ENTER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -static-pie -o $@ $^ -lcap -lprotobuf-c

all: $(BUILD)/bin/citadel-oci

$(BUILD)/bin/citadel-oci: system/citadel-oci
	install -D $< $@
