// SPDX-License-Identifier: Apache-2.0
/* The ASCII spelling of an international host name, for the error that refuses any other. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "cli/compiler/values.h"
#include "cli/util/memory.h"
#include "common/rows/site.h"

/* IDN2_NFC_INPUT and IDN2_NONTRANSITIONAL, as curl and browsers convert names. */
#define IDN2_FLAGS (1 | 8)

/* Linking libidn2 would slow the start of every command, for the sake of one message. */
static char *to_ascii(const char *name)
{
	void *library = dlopen("libidn2.so.0", RTLD_NOW | RTLD_LOCAL);
	int (*convert)(const char *name, char **ascii, int flags);
	char *ascii = NULL;

	if (!library)
		return NULL;
	*(void **)&convert = dlsym(library, "idn2_lookup_u8");
	if (convert && convert(name, &ascii, IDN2_FLAGS) != 0)
		ascii = NULL;
	dlclose(library);
	return ascii;
}

bool suggest_ascii_name(struct problem *problem)
{
	char given[sizeof(problem->cause)], name[POLICY_MAX_HOST_NAME + 1];
	const struct problem plain = *problem;
	AUTO_FREE char *ascii = NULL;
	struct problem unused;

	if (sscanf(plain.cause, POLICY_INTERNATIONAL_NAME " '%[^']", given) == 1)
		ascii = to_ascii(given);
	if (ascii && policy_parse_host_name(ascii, name, &unused))
		problem_set(problem, plain.code, "%s; did you mean '%s'?", plain.cause, name);
	return false;
}
