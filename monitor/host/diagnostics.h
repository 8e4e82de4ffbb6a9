/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Standard error, which is unlabelled and may block. Lines are rare, and hold nothing that a client
 * or a labelled process chose.
 */
#ifndef CITADEL_MONITOR_HOST_DIAGNOSTICS_H
#define CITADEL_MONITOR_HOST_DIAGNOSTICS_H

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits with status 1. The store is always fit to be left: see docs/internals/storage.md. */
#define DIE(...) (say(__VA_ARGS__), exit_failing())
_Noreturn void exit_failing(void);

#endif
