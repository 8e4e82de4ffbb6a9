# SPDX-License-Identifier: Apache-2.0
#
# `citadel box`. docs/internals/box.md says how the parts work together:
#
#   citadel_box/  all that runs on the host, with vm/citadel_vm/
#   judge/        checks where the host may dial
#   porter/       runs inside the box

BOX := $(HELPERS)/box
BOX_PACKAGES := $(GUEST_PACKAGES) lz4
PACKAGES_FOR_box = $(BOX_PACKAGES)
BENCH_PACKAGES += lz4
TEST_PACKAGES += lz4 less strace

.PHONY: box box-programs

test-programs: $(BOX)/judge

$(BOX)/judge: $(call objects,box/judge/main.c) $(BUILD)/lib/libcitadel-common.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lsodium -lprotobuf-c

# The rest is for guests, which run the normal build.
ifndef SANITIZE
box: deps ## build all that "citadel box" needs, with its kernel, into build/
	@$(MAKE) --silent $(JOBS) box-programs
	@image=$$(vm/build-kernel box) && install -C -m 644 "$$image" $(BOX)/vmlinuz
	@echo "Boxes are ready: put $(abspath $(BUILD))/bin on your PATH, and see docs/box.md."

box-programs: all $(HELPERS)/citadel-box \
	$(addprefix $(BOX)/,agent capabilities citadel_box citadel_vm judge porter)

test-programs: box-programs

$(BOX)/porter: $(call objects,$(wildcard box/porter/*.c) isolate/mounts.c isolate/privilege.c) \
		$(BUILD)/lib/libcitadel-ifc.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lcap $(CLIENT_LIBS)

$(HELPERS)/citadel-box: box/citadel-box
	install -D $< $@

$(BOX)/agent: $(BUILD)/vm/agent
$(BOX)/capabilities: isolate/capabilities
$(BOX)/citadel_box: | box/citadel_box
$(BOX)/citadel_vm: | vm/citadel_vm
$(addprefix $(BOX)/,agent capabilities citadel_box citadel_vm):
	@mkdir -p $(@D)
	ln -sfnr $^ $| $@
endif
