/* SPDX-License-Identifier: Apache-2.0 */
/* What the monitor reads back from the log's file. It cannot open the entries. */
#ifndef CITADEL_AUDIT_RESUME_H
#define CITADEL_AUDIT_RESUME_H

#include "monitor/audit/keep.h"
#include "monitor/crypto/mark.h"

/*
 * Call this first, and after each rotation. @last is the last block that a former key signed, or
 * zeros. Others may know that key, so from then on its blocks count only if they lead to that hash.
 */
void resume_trace_former(const char *folder, struct mark last);

/*
 * Moves @head on to the last block that follows from it, and tells @keep of each block up to there.
 * Returns NULL, or in words what may be lost.
 */
const char *resume_log(const char *folder, struct mark *head, struct keep *keep);

/*
 * A power cut can leave some blocks of a batch beyond @head, whole or torn, where the oldest should
 * be. Returns the number of the last, or 0.
 */
uint64_t resume_last_stray(const char *folder, uint64_t head);

/* Fails unless the file has block @number as the monitor signed it. */
MUST_CHECK bool resume_read_block(int fd, uint64_t number, struct block *block);

/* What resume_log() returns if the log is whole, but its monitor never closed it. */
extern const char resume_cut_off[];

#endif
