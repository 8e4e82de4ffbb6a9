/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The gate: pages that can be touched only during gate_call(), so that a stray read or write from
 * SQLite or a parser faults. It is for the deciding thread alone. vault.c is its only user.
 */
#ifndef CITADEL_MONITOR_CRYPTO_GATE_H
#define CITADEL_MONITOR_CRYPTO_GATE_H

#include <stdbool.h>
#include <stddef.h>

typedef void gate_fn(void *guarded, void *argument);

/* Makes @size zeroed bytes to guard, or ends the process. There is one gate in a process. */
void gate_open(size_t size);
/* Wipes them. */
void gate_close(void);

/* Afterwards, wipes the stack that @work used. */
void gate_call(gate_fn *work, void *argument);

/* Did a read from outside fault when it was tried? Under SGX it does only with EDMM. */
bool gate_is_in_force(void);

#endif
