# SPDX-License-Identifier: Apache-2.0
#
# Each part uses only those below it, and common/:
#
#   ./          main.c, waiting for the data key, and the loop that serves the kernel
#   requests/   a file for each kind of request that clients make
#   core/       the running monitor's state, its link to the kernel, commits and epochs
#   audit/      the audit log
#   store/      the sealed database
#   tpm/        the monitor's index in the TPM, and the thread that talks to it
#   crypto/     the keys, the gate that guards them, and the Noise session
#   host/       the clock, standard error, threads, and what Gramine offers

MONITOR_PARTS = $(call objects,$(wildcard monitor/*.c monitor/*/*.c)) \
	$(BUILD)/lib/libcitadel-common.a
BUILD_PACKAGES += nettle-dev
MONITOR_LIBS := -lhogweed -lnettle -lgmp -lsqlite3 -lsodium -lprotobuf-c -pthread

all: $(BUILD)/bin/citadel-monitor

$(BUILD)/bin/citadel-monitor: $(MONITOR_PARTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MONITOR_LIBS)
