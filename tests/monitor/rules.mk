# SPDX-License-Identifier: Apache-2.0

MONITOR_TESTS := $(addprefix $(BUILD)/tests/, \
	datagram-monitor faulty-monitor gate-probe noise-responder policy-offline standin-monitor)
MONITOR_TESTS += $(BUILD)/tests/clock-monitor $(BUILD)/tests/p256-probe
MONITOR_TESTS += $(BUILD)/tests/filling-monitor
test-programs: $(MONITOR_TESTS)

TEST_PACKAGES += python3-cryptography-vectors swtpm tpm2-tools

WRAP_WRITES := -Wl,--wrap=pwrite,--wrap=fsync,--wrap=ftruncate,--wrap=fallocate
FLAGS_tests/monitor/gate_probe.c := -Wno-dangling-pointer

$(BUILD)/tests/datagram-monitor: $(call objects,tests/monitor/datagram_link.c \
	tests/monitor/faults.c) $(MONITOR_PARTS)
$(BUILD)/tests/datagram-monitor: WRAP := $(WRAP_WRITES),--wrap=main
$(BUILD)/tests/faulty-monitor: $(call objects,tests/monitor/faults.c) $(MONITOR_PARTS)
$(BUILD)/tests/faulty-monitor: WRAP := $(WRAP_WRITES)
$(BUILD)/tests/standin-monitor: $(call objects,tests/monitor/standin.c) $(MONITOR_PARTS)
$(BUILD)/tests/standin-monitor: WRAP := -Wl,--wrap=open,--wrap=access,--wrap=unlink
$(BUILD)/tests/clock-monitor: $(call objects,tests/monitor/set_clock.c) $(MONITOR_PARTS)
$(BUILD)/tests/clock-monitor: WRAP := -Wl,--wrap=clock_gettime
$(BUILD)/tests/filling-monitor: $(call objects,tests/monitor/fill_store.c) $(MONITOR_PARTS)
$(BUILD)/tests/filling-monitor: WRAP := -Wl,--wrap=store_note_new_tables
$(BUILD)/tests/gate-probe: $(call objects,tests/monitor/gate_probe.c monitor/crypto/gate.c monitor/host/diagnostics.c)
$(BUILD)/tests/p256-probe: $(call objects,tests/monitor/p256_probe.c monitor/crypto/p256.c \
	monitor/host/diagnostics.c)
$(BUILD)/tests/noise-responder: $(call objects,tests/monitor/noise_responder.c monitor/crypto/noise.c)
$(BUILD)/tests/policy-offline: $(call objects,tests/monitor/policy_offline.c) \
	$(BUILD)/lib/libcitadel-common.a
$(BUILD)/tests/policy-offline: WRAP := -Wl,--wrap=index_seek

$(MONITOR_TESTS):
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(WRAP) -o $@ $^ $(MONITOR_LIBS)

PACKAGES_FOR_bench-tags = protobuf-compiler python3-venv

.PHONY: bench-tags
bench-tags: venv $(BUILD)/bin/citadel-monitor ## time the making of tags among 100 and 100,000, on the host
	@$(VENV)/bin/python tests/monitor/bench_tags.py $(BUILD)/bin/citadel-monitor

.PHONY: bench-gate
bench-gate: $(BUILD)/tests/gate-probe ## time a crossing of the monitor's gate, on the host
	@$< cross

PACKAGES_FOR_bench-memory = $(PACKAGES_FOR_bench-tags)

.PHONY: bench-memory
bench-memory: venv $(BUILD)/bin/citadel-monitor $(BUILD)/tests/filling-monitor ## measure the monitor's peak memory at its limits, on the host
	@$(VENV)/bin/python tests/monitor/bench_memory.py $(BUILD) $(BENCH_FLAGS)
