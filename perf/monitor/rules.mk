# SPDX-License-Identifier: Apache-2.0
#
# It borrows the fuzz targets' state folder, and the kernel's Noise and codec.

FLAGS_perf/monitor := -Itests/kernel/include

.PHONY: decision-rate
decision-rate: $(BUILD)/tests/decision-rate ## build the host's benchmark of the monitor's decisions
test-programs: $(BUILD)/tests/decision-rate

$(BUILD)/tests/decision-rate: $(call objects,$(wildcard perf/monitor/*.c) tests/fuzz/basics.c) \
		$(call fuzz_kernel,codec messages noise) $(FUZZ_MONITOR)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(FUZZ_WRAP) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(MONITOR_LIBS)
