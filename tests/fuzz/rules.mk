# SPDX-License-Identifier: Apache-2.0
#
# "make fuzzers" builds the libFuzzer targets, and all that they link, with clang into build/fuzz/.

PACKAGES_FOR_fuzzers := clang libclang-rt-dev
TEST_PACKAGES += $(PACKAGES_FOR_fuzzers)
FLAGS_tests/fuzz := -Itests/kernel/include

FUZZERS := $(addprefix $(BUILD)/tests/fuzz-,bundle codec destinations link requests store token)

.PHONY: fuzzers fuzz-programs

fuzzers: deps
	@$(MAKE) SANITIZE=1 BUILD=build/fuzz CC=clang \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link -Wno-unknown-warning-option' fuzz-programs

fuzz-programs: $(FUZZERS)

# tests/kernel/rules.mk, which defines WIRE, is read after this file.
fuzz_kernel = $(call objects,$(patsubst %,lsm-patch/security/citadel/wire/%.c,$(1)))
FUZZ_MONITOR := $(call objects,tests/fuzz/site.c tests/fuzz/sample.c) \
	$(filter-out %/main.o,$(MONITOR_PARTS))
FUZZ_WRAP := -Wl,--wrap=say,--wrap=exit_failing,--wrap=fsync,--wrap=fallocate \
	-Wl,--wrap=space_reserve

$(BUILD)/tests/fuzz-bundle $(BUILD)/tests/fuzz-token: $(call objects,tests/fuzz/sample.c)
$(BUILD)/tests/fuzz-codec: $(call fuzz_kernel,codec messages)
$(BUILD)/tests/fuzz-link: $(call objects,tests/fuzz/batches.c) \
	$(call fuzz_kernel,codec messages noise) $(FUZZ_MONITOR)
$(BUILD)/tests/fuzz-link: WRAP := $(FUZZ_WRAP),--wrap=read,--wrap=write,--wrap=link_receive \
	-Wl,--wrap=crypto_sign_verify_detached,--wrap=policy_present \
	-Wl,--wrap=crypto_aead_chacha20poly1305_ietf_decrypt
$(BUILD)/tests/fuzz-store: $(FUZZ_MONITOR)
$(BUILD)/tests/fuzz-store: WRAP := $(FUZZ_WRAP)

$(FUZZERS): $(BUILD)/tests/fuzz-%: $(call objects,tests/fuzz/%.c tests/fuzz/fuzz.c \
		tests/fuzz/basics.c tests/fuzz/mutate.c) $(BUILD)/lib/libcitadel-common.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer $(WRAP) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		$(MONITOR_LIBS)
