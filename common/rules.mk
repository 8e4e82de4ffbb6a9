# SPDX-License-Identifier: Apache-2.0
#
# What the monitor and the CLI share. It runs in the enclave, so it is part of the trusted code, and
# it includes nothing from monitor/ or cli/. Each folder uses only those below it:
#
#   policy/    decides and explains, from a policy's rows; does no I/O
#   rows/      what those rows may hold
#   tpm/       reaching a TPM through tpm2-tss, and the keys by which it is known
#   formats/   bundles, tokens, keys, log blocks and mailbox messages
#   util/      memory, errors, text and SQL

BUILD_PACKAGES += libtss2-dev

# The archive carries the messages that it uses. Link it with -lsqlite3 -lsodium -lprotobuf-c.
$(BUILD)/lib/libcitadel-common.a: $(call objects,$(wildcard common/*/*.c)) \
		$(call proto_objects,bundle calls client envelope link log order peer)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcsD $@ $^

FLAGS_common/util/arena.c := $(if $(SANITIZE),-DARENA_UNSHARED)
