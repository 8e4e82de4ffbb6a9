# SPDX-License-Identifier: Apache-2.0
#
# The LSM's codec and Noise initiator, compiled in user space against the headers in include/.

WIRE := lsm-patch/security/citadel/wire
FLAGS_tests/kernel := -Itests/kernel/include
FLAGS_$(WIRE) := $(FLAGS_tests/kernel) -Wno-sign-compare

KERNEL_TESTS := $(addprefix $(BUILD)/tests/,kernel-codec noise-initiator)
test-programs: $(KERNEL_TESTS)

$(BUILD)/tests/kernel-codec: $(call objects,tests/kernel/codec.c $(WIRE)/codec.c $(WIRE)/messages.c) \
	$(call proto_objects,link client)
$(BUILD)/tests/noise-initiator: $(call objects,tests/kernel/noise_initiator.c $(WIRE)/noise.c)

$(KERNEL_TESTS):
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $$(pkg-config --libs libprotobuf-c libsodium)
