# SPDX-License-Identifier: Apache-2.0
#
# Each row uses only those below it, the client library and common/:
#
#   main.c      reads the command line and gives help
#   commands/   a file for each command, and the table of their options
#   backup/     `citadel backup` and `citadel restore`, which are linked apart: see commands/archive.c
#   signing/    `citadel key`, which is linked apart too
#   container/  labelled containers, for `citadel oci`
#   ask/ flows/ log/ owner/ review/ run/ status/ unit/
#               the work behind the larger commands; ask/ is `why` with a question
#   analysis/   warnings, previews, suggested rows and safer fixes
#   compiler/   from SQL to a policy's rows, and back
#   files/ keys/
#               reaching and labelling files; the owner's keys, and signing with them
#   tpm/        this machine's TPM: its keys and its quote
#   host/       this machine's kernel and monitor
#   util/       memory, lists, files, printing and the arguments

BUILD_PACKAGES += libarchive-dev libjansson-dev libssl-dev
TEST_PACKAGES += acl age

CLI_ARCHIVE := $(wildcard cli/backup/*.c)
CLI_SIGNING := $(wildcard cli/signing/*.c)
# Both of Citadel's libraries are linked in, so that the program runs from anywhere.
CLI_PARTS := $(call objects,$(filter-out cli/commands/archive.c cli/commands/key.c \
	$(CLI_ARCHIVE) $(CLI_SIGNING),$(wildcard cli/*.c cli/*/*.c))) \
	$(BUILD)/obj/libcitadel-tools.o $(BUILD)/lib/libcitadel-common.a
CLI_LIBS := -ljansson -lsqlite3 -lsodium -lprotobuf-c -pthread

all: $(BUILD)/bin/citadel $(HELPERS)/citadel-archive $(HELPERS)/citadel-key

$(BUILD)/bin/citadel: $(call objects,cli/commands/archive.c cli/commands/key.c) $(CLI_PARTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(CLI_LIBS)

$(HELPERS)/citadel-archive: $(call objects,$(CLI_ARCHIVE) cli/commands/key.c) $(CLI_PARTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -larchive $(CLI_LIBS)

$(HELPERS)/citadel-key: $(call objects,$(CLI_SIGNING) cli/commands/archive.c) $(CLI_PARTS)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lcrypto $(CLI_LIBS)

$(call objects,cli/compiler/schema.c): policies/schema.sql
