# SPDX-License-Identifier: Apache-2.0

MONITOR_TESTS := $(addprefix $(BUILD)/tests/, \
	datagram-monitor faulty-monitor noise-responder policy-offline)
test-programs: $(MONITOR_TESTS)

$(BUILD)/tests/datagram-monitor: $(call objects,tests/monitor/datagram_link.c) $(MONITOR_PARTS)
$(BUILD)/tests/datagram-monitor: WRAP := -Wl,--wrap=main
$(BUILD)/tests/faulty-monitor: $(call objects,tests/monitor/faults.c) $(MONITOR_PARTS)
$(BUILD)/tests/faulty-monitor: WRAP := -Wl,--wrap=pwrite,--wrap=fsync,--wrap=ftruncate
$(BUILD)/tests/noise-responder: $(call objects,tests/monitor/noise_responder.c monitor/noise.c)
$(BUILD)/tests/policy-offline: $(call objects,tests/monitor/policy_offline.c) \
	$(BUILD)/lib/libcitadel-policy.a

$(MONITOR_TESTS):
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(WRAP) -o $@ $^ $(MONITOR_LIBS)
