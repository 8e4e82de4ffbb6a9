# SPDX-License-Identifier: Apache-2.0
#
# How user-space C is compiled. Each folder's rules.mk says what is built from it.
# SANITIZE=1 builds a second copy of everything under ASan and UBSan.

VERSION := 0.2.0

ifdef SANITIZE
BUILD ?= build/sanitize
CFLAGS ?= -O1 -g
MODE_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
BUILD ?= build
CFLAGS ?= -O2 -g
MODE_FLAGS := -D_FORTIFY_SOURCE=2 -fstack-protector-strong
endif

ALL_CPPFLAGS = -D_GNU_SOURCE -DCITADEL_VERSION='"$(VERSION)"' \
	-I. -I$(BUILD)/proto -Iclient-lib/include $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -fPIC -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -ffile-prefix-map=$(CURDIR)=. $(MODE_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -Wl,-z,relro,-z,now $(MODE_FLAGS) $(LDFLAGS)

# A rules.mk gives one file more flags with "FLAGS_folder/file.c := ...", or all the files in a
# folder with "FLAGS_folder := ...". The linters use them too.
FILE_FLAGS = $(FLAGS_$(<D)) $(FLAGS_$<)
COMPILE = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(FILE_FLAGS)

# `citadel` looks for its helpers here, by the way from its own folder.
HELPERS := $(BUILD)/libexec/citadel-ifc

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
proto_objects = $(patsubst %,$(BUILD)/proto/%.pb-c.o,$(1))

PROTO_HEADERS := $(patsubst proto/%.proto,$(BUILD)/proto/%.pb-c.h,$(wildcard proto/*.proto))

.SECONDARY: $(PROTO_HEADERS) $(PROTO_HEADERS:.h=.c)

$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: proto/%.proto | deps
	@mkdir -p $(@D)
	protoc -Iproto --c_out=$(@D) $<

$(BUILD)/proto/%.pb-c.o: $(BUILD)/proto/%.pb-c.c $(PROTO_HEADERS)
	$(COMPILE) -c -o $@ $<

$(BUILD)/obj/%.o: %.c mk/c.mk | $(PROTO_HEADERS) deps
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
