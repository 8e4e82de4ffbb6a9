/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The only calls from a lower layer to a higher one
 *
 * Everything else points down: see the list of layers in the Makefile.
 */

#ifndef _SECURITY_CITADEL_UPCALLS_H
#define _SECURITY_CITADEL_UPCALLS_H

#include <linux/types.h>

struct citadel_label;
struct citadel_question;
struct citadel_reservation;

/*
 * From link/ to decide/cache.c. The link caches an answer before it lets go of the
 * question, so that an equal question finds either the one or the other.
 */
bool citadel_cache_find(const struct citadel_question *question,
			struct citadel_reservation *reservation);
void citadel_cache_add(const struct citadel_question *question,
		       const struct citadel_reservation *reservation, unsigned long unconditional);

/*
 * From decide/ to change/process.c. The verdict on a flow may be that the process
 * takes on a tag, and that change is judged in turn.
 */
int citadel_change_label(const struct citadel_label *from, const struct citadel_label *to,
			 unsigned long epoch, const char **reason);
int citadel_taint_exec(const struct citadel_label *label, const char **reason);

#endif /* _SECURITY_CITADEL_UPCALLS_H */
