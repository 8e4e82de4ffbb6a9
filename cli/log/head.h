/* SPDX-License-Identifier: Apache-2.0 */
/* The log's head: the monitor's signed word on where the log ends. */
#ifndef CITADEL_CLI_LOG_HEAD_H
#define CITADEL_CLI_LOG_HEAD_H

#include "common/formats/block.h"
#include "common/util/problem.h"

#define MAX_SIGNED_HEAD 1024

struct signed_head {
	unsigned char signer[KEY_SIZE];
	size_t size;
	uint8_t bytes[MAX_SIGNED_HEAD];
	/* Set by head_fetch(): the last block up to the head that is known to be on the disk. */
	uint64_t on_disk;
};

struct head {
	uint64_t number;
	uint8_t hash[BLOCK_HASH_SIZE];
	uint64_t time;
};

/*
 * Has this machine's monitor log all that has happened, and waits a few seconds at most for that to
 * reach the disk. On failure it says nothing, and leaves errno and the library's reason.
 */
bool head_fetch(const unsigned char nonce[KEY_SIZE], struct signed_head *signed_head);

/* Checks that the monitor with `link_key` signed it, in answer to `nonce` unless that is NULL. */
MUST_CHECK bool head_open(const struct signed_head *signed_head,
			  const unsigned char link_key[KEY_SIZE], const unsigned char *nonce,
			  struct head *head, struct problem *problem);

#endif
