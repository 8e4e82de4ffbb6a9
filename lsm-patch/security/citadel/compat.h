/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What differs among 6.12 trees
 *
 * Distributions backport out of order, so the Makefile looks for each difference.
 */

#ifndef _SECURITY_CITADEL_COMPAT_H
#define _SECURITY_CITADEL_COMPAT_H

#include <linux/cleanup.h>
#include <linux/spinlock.h>

#ifndef CITADEL_HAVE_BH_GUARD
DEFINE_LOCK_GUARD_1(spinlock_bh, spinlock_t, spin_lock_bh(_T->lock), spin_unlock_bh(_T->lock))
#endif

#ifdef CITADEL_HAVE_PERF_ATTR
#define CITADEL_PERF_OPEN_ARGS(type) struct perf_event_attr *attr, int type
#else
#define CITADEL_PERF_OPEN_ARGS(type) int type
#endif

#ifdef CITADEL_HAVE_NETNS_IMMUTABLE
#define CITADEL_NETNS_IMMUTABLE netns_immutable
#else
#define CITADEL_NETNS_IMMUTABLE netns_local
#endif

#endif /* _SECURITY_CITADEL_COMPAT_H */
