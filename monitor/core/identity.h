/* SPDX-License-Identifier: Apache-2.0 */
/* Which files the policy's paths stand for, and the ids by which the kernel names them. */
#ifndef CITADEL_MONITOR_CORE_IDENTITY_H
#define CITADEL_MONITOR_CORE_IDENTITY_H

#include "monitor/core/state.h"

/* "program", "directory" or "path". */
const char *identity_kind_name(Citadel__NamedFileKind kind);

/* Points @identity into what the kernel found at @path, or says why that will not do. */
MUST_CHECK bool identity_read(Citadel__NamedFileKind kind, const char *path,
			      const Citadel__Resolved *resolved, struct identity *identity,
			      struct problem *problem);

/* Gives each of a new policy's @files its id. A file that the old one names keeps the id it has. */
void identity_number_files(struct sql *sql, struct policy_files *files,
			   const struct identity *identities);

/*
 * Has the file at @index stand for @identity, and returns whether that is a change. Where it can
 * it keeps the id, so that processes which still run the old program go on counting.
 */
bool identity_refresh(struct sql *sql, uint32_t index, const struct identity *identity);

#endif
