/* SPDX-License-Identifier: Apache-2.0 */
/* The writing end of an archive: it takes the tar stream, and has it encrypted and signed. */
#ifndef CITADEL_CLI_BACKUP_SINK_H
#define CITADEL_CLI_BACKUP_SINK_H

#include "cli/backup/age.h"
#include "cli/backup/format.h"
#include "cli/files/progress.h"

struct sink {
	crypto_generichash_state hash;
	struct age age;
	struct trailer trailer;
	struct meter meter;
};

/* These return 0, or complain and return -1. The second leaves that to sink_close(). */
int sink_open(struct sink *sink, int file);
int sink_write(struct sink *sink, const void *bytes, size_t size);
/* Ends the stream. `unread` goes in the seal. */
int sink_seal(struct sink *sink, uint64_t unread);
/* Call it if sink_open() has succeeded. */
int sink_close(struct sink *sink);

#endif
