# SPDX-License-Identifier: Apache-2.0

# The benchmark's programs for the guest. They are static, so that no loader dilutes a fork or an
# exec, and that rules out sanitizers.
ifndef SANITIZE
BENCH_PROGRAMS := callers covert far_hosts files ipc landlock logged nothing sampler signing \
	starts syscalls tally traffic
BENCH_SHARED := $(call objects,$(addprefix perf/guest/,channels.c clock.c labels.c))

guest: $(addprefix $(BUILD)/perf/,$(BENCH_PROGRAMS))
.SECONDARY: $(call objects,$(wildcard perf/guest/*.c))

$(BUILD)/perf/covert: $(call objects,perf/guest/senders.c)
$(BUILD)/perf/syscalls: $(call objects,perf/guest/operations.c)
$(BUILD)/perf/far_hosts: $(call objects,monitor/crypto/noise.c) $(BUILD)/lib/libcitadel-common.a
$(BUILD)/perf/far_hosts: BENCH_LIBS := -lsodium

BENCH_LINKING := -static
# Except these, which look names up and load a module.
$(BUILD)/perf/traffic $(BUILD)/perf/signing: BENCH_LINKING :=
$(BUILD)/perf/signing: BENCH_LIBS := -lssl -lcrypto -lhogweed
FLAGS_perf/guest/signing.c = $(FLAGS_client-lib/pkcs11)

$(BUILD)/perf/%: $(BUILD)/obj/perf/guest/%.o $(BENCH_SHARED) $(BUILD)/lib/libcitadel-ifc.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(BENCH_LINKING) -pthread -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		$(BENCH_LIBS) $(CLIENT_LIBS)

$(BUILD)/perf/nothing: $(call objects,perf/guest/nothing.c)
	@mkdir -p $(@D)
	$(CC) -static -nostdlib -Wl,--entry=start -o $@ $<
endif

.PHONY: bench-docs
bench-docs: deps ## put the figures of the last "make bench" into docs/
	@perf/run --from $(BUILD)/bench.json --docs
