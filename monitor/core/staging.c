// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/staging.h"

#include <stdlib.h>

bool staging_belongs_to(const struct staging *staging, const Citadel__Relay *relay)
{
	return staging->file.data && staging->handle == relay->handle;
}

void staging_forget_verification(struct staging *staging)
{
	bundle_close(&staging->bundle);
	policy_files_free(&staging->files);
	arena_clear(&staging->arena);
	staging->identities = NULL;
	staging->resolving = 0;
}

void staging_discard(struct staging *staging)
{
	staging_forget_verification(staging);
	free(staging->file.data);
	*staging = (struct staging){ 0 };
}
