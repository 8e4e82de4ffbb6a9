# SPDX-License-Identifier: Apache-2.0

CLIENT_OBJECTS := $(call objects,$(wildcard client-lib/*.c)) $(call proto_objects,client calls envelope)
CLIENT_LIBS := -lprotobuf-c -lsodium
OBJCOPY ?= objcopy

.PHONY: client-lib
all: client-lib
client-lib: $(addprefix $(BUILD)/lib/,libcitadel-ifc.so libcitadel-ifc.a pkgconfig/citadel-ifc.pc \
	citadel-pkcs11.so)

$(BUILD)/lib/libcitadel-ifc.so.0: $(CLIENT_OBJECTS) client-lib/exports.map
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),--version-script=client-lib/exports.map \
		-o $@ $(CLIENT_OBJECTS) $(CLIENT_LIBS)

$(BUILD)/lib/libcitadel-ifc.so: $(BUILD)/lib/libcitadel-ifc.so.0
	ln -sf $(<F) $@

BUILD_PACKAGES += libp11-kit-dev
FLAGS_client-lib/pkcs11 = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags p11-kit-1))

# Other programs load it, so it brings no more of the library than it needs.
$(BUILD)/lib/citadel-pkcs11.so: $(call objects,$(wildcard client-lib/pkcs11/*.c) \
		$(addprefix client-lib/,device.c error.c result.c)) \
		$(call proto_objects,client calls) client-lib/pkcs11/exports.map
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -shared -Wl,--version-script=$(filter %.map,$^) \
		-o $@ $(filter %.o,$^) -lprotobuf-c -pthread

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
