/* SPDX-License-Identifier: Apache-2.0 */
/* What an archive holds once it is decrypted: see docs/internals/storage.md. */
#ifndef CITADEL_CLI_BACKUP_FORMAT_H
#define CITADEL_CLI_BACKUP_FORMAT_H

#include <sodium.h>
#include <stdint.h>

/* These are written as xattrs, in a namespace that no real one can have. */
#define TAGS_ATTRIBUTE "citadel.tags"
#define NOTE_ATTRIBUTE "citadel.note"

#define LABEL_XATTR "security.citadel"
#define LABEL_XATTR_SIZE 17

/* The name of each entry that says of a file that it was not read whole. */
#define NOTE_NAME ".citadel-notes"

/* The longest path of an entry. It leaves room for a restore to put "./" before it. */
#define MAX_NAME 4000

/* It follows the end of the tar stream. */
struct trailer {
	/* The X25519 key that opens this archive alone. */
	uint8_t identity[crypto_scalarmult_SCALARBYTES];
	/* Little-endian. */
	uint32_t seal_size;
	/* A signed Seal (proto/envelope.proto), and then zeros. */
	uint8_t seal[988];
};

#endif
