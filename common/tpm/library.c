// SPDX-License-Identifier: Apache-2.0
#include "common/tpm/library.h"

#include <dlfcn.h>
#include <stdlib.h>

#define LIBRARY "libtss2-esys.so.0"
#define FIND(name) tss.name = find(library, #name, &missing);

struct tss tss;

static void *find(void *library, const char *name, const char **missing)
{
	void *function = dlsym(library, name);

	if (!function)
		*missing = name;
	return function;
}

void tss_silence(void)
{
	setenv("TSS2_LOG", "all+none", false);
}

bool tss_load(struct problem *problem)
{
	static void *library;
	const char *missing = NULL;

	if (!library)
		library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return FAIL(problem, FAILED, "cannot load tpm2-tss: %.300s", dlerror());
	TSS_FUNCTIONS(FIND)
	return !missing || FAIL(problem, FAILED, LIBRARY " has no %s", missing);
}
