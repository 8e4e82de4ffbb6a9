/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Hooks for exec
 */

#ifndef _SECURITY_CITADEL_EXEC_H
#define _SECURITY_CITADEL_EXEC_H

#include "label.h"

int citadel_taint_exec(const struct citadel_label *label, const char **reason);

#endif /* _SECURITY_CITADEL_EXEC_H */
