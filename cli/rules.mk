# SPDX-License-Identifier: Apache-2.0
#
# Each row uses only those below it, the client library and common/:
#
#   main.c      reads the command line and gives help
#   commands/   a file for each command, and the table of their options
#   container/  labelled containers, for `citadel oci`
#   ask/ flows/ log/ owner/ run/ status/ unit/
#               the work behind the larger commands; ask/ is `why` with a question
#   analysis/   warnings, previews, suggested rows and safer fixes
#   compiler/   from SQL to a policy's rows, and back
#   files/ keys/
#               reaching and labelling files; the owner's keys, and signing with them
#   tpm/        this machine's TPM: its keys and its quote
#   host/       this machine's kernel and monitor
#   util/       memory, lists, files, printing and the arguments

BUILD_PACKAGES += libjansson-dev

all: $(BUILD)/bin/citadel

# Both of Citadel's libraries are linked in, so that the program runs from anywhere.
$(BUILD)/bin/citadel: $(call objects,$(wildcard cli/*.c cli/*/*.c)) \
		$(BUILD)/obj/libcitadel-tools.o $(BUILD)/lib/libcitadel-common.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -ljansson -lsqlite3 -lsodium -lprotobuf-c -pthread

$(call objects,cli/compiler/schema.c): policies/schema.sql
