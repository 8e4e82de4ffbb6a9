// SPDX-License-Identifier: Apache-2.0
/* The program's capabilities. It starts with them permitted, and not effective. */
#include <err.h>
#include <sys/capability.h>
#include <unistd.h>

#include "isolate/isolate.h"

int must(long result, const char *action)
{
	if (result < 0)
		err(ISOLATE_FAILED, "cannot %s", action);
	return (int)result;
}

static void set_capabilities(bool permitted, bool effective)
{
	cap_t set = cap_get_proc();

	if (!set || (!permitted && cap_clear_flag(set, CAP_PERMITTED) < 0) ||
	    (effective ? cap_fill(set, CAP_EFFECTIVE, CAP_PERMITTED)
		       : cap_clear_flag(set, CAP_EFFECTIVE)) < 0 ||
	    cap_set_proc(set) < 0)
		err(ISOLATE_FAILED, "cannot change capabilities");
	cap_free(set);
}

void privileges_raise(void)
{
	set_capabilities(true, true);
}

void privileges_lower(void)
{
	set_capabilities(true, geteuid() == 0);
}

void privileges_drop(void)
{
	/* Root had them before, and exec would give them back. */
	if (geteuid() != 0)
		set_capabilities(false, false);
}
