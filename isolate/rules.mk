# SPDX-License-Identifier: Apache-2.0
#
# citadel-isolate, which makes the namespaces of `citadel run --isolate`. It is installed with the
# file capabilities in isolate/capabilities, so it links nothing but libc and libcap.

BUILD_PACKAGES += libcap-dev libcap2-bin

all: $(HELPERS)/citadel-isolate

$(HELPERS)/citadel-isolate: $(call objects,$(wildcard isolate/*.c))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lcap
