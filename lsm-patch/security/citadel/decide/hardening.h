/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - When a host is hardened, and what its root may then still use
 */

#ifndef _SECURITY_CITADEL_DECIDE_HARDENING_H
#define _SECURITY_CITADEL_DECIDE_HARDENING_H

#include <linux/types.h>

struct file;
struct file_system_type;

/* What can be known to be safe, by its name. */
enum citadel_kind {
	CITADEL_KIND_DEVICE,
	CITADEL_KIND_FILE_SYSTEM,
	CITADEL_KIND_IOCTL,
	CITADEL_KIND_KEYRING,
	CITADEL_KIND_MODULE,
	CITADEL_KIND_MOUNT_OPTION,
	CITADEL_KIND_SECURITY_FOLDER,
	CITADEL_KIND_SETTING,
};

/* latch.c */
bool citadel_is_hardened(void);
bool citadel_is_latched(void);
bool citadel_may_open_stored(void);
int citadel_throw_latch(void);
bool citadel_borrow(struct file *file);
void citadel_give_back(struct file *file);

/* known_safe.c */
bool citadel_stores_nothing(const struct file_system_type *type);
bool citadel_is_safe_ioctl(unsigned int command);
int citadel_check_safe(enum citadel_kind kind, const char *name);
int citadel_check_safe_or_early(enum citadel_kind kind, const char *name, struct file *file);

#endif /* _SECURITY_CITADEL_DECIDE_HARDENING_H */
