# SPDX-License-Identifier: Apache-2.0

CLIENT_OBJECTS := $(call objects,$(wildcard client-lib/*.c)) $(call proto_objects,client calls envelope)
CLIENT_LIBS := -lprotobuf-c -lsodium
OBJCOPY ?= objcopy

.PHONY: client-lib
all: client-lib
client-lib: $(addprefix $(BUILD)/lib/,libcitadel-ifc.so libcitadel-ifc.a pkgconfig/citadel-ifc.pc)

$(BUILD)/lib/libcitadel-ifc.so.0: $(CLIENT_OBJECTS) client-lib/exports.map
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),--version-script=client-lib/exports.map \
		-o $@ $(CLIENT_OBJECTS) $(CLIENT_LIBS)

$(BUILD)/lib/libcitadel-ifc.so: $(BUILD)/lib/libcitadel-ifc.so.0
	ln -sf $(<F) $@

# The archive holds one object, so that its internal names can be hidden as the shared library's are.
# The citadel command links this one, which still has what tools.h declares.
$(BUILD)/obj/libcitadel-tools.o: $(CLIENT_OBJECTS)
	$(LD) -r -o $@.whole $^
	$(OBJCOPY) --wildcard --keep-global-symbol='citadel_[a-z]*' $@.whole $@
	@rm $@.whole

$(BUILD)/obj/libcitadel-ifc.o: $(BUILD)/obj/libcitadel-tools.o client-lib/exports.map
	$(OBJCOPY) $$(grep -o 'citadel_[a-z_]*' client-lib/exports.map | sed 's/^/-G/') $< $@

$(BUILD)/lib/libcitadel-ifc.a: $(BUILD)/obj/libcitadel-ifc.o
	@mkdir -p $(@D)
	$(AR) rcsD $@ $<

# This copy describes the library where it was built.
$(BUILD)/lib/pkgconfig/citadel-ifc.pc: client-lib/citadel-ifc.pc.in mk/c.mk
	@mkdir -p $(@D)
	sed -e 's|@LIBDIR@|$(abspath $(BUILD)/lib)|' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@INCLUDEDIR@|$(abspath client-lib/include)|' $< >$@
