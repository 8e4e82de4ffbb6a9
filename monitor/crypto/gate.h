/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The gate: pages that can be touched only during gate_call(), so that a stray read or write from
 * SQLite or a parser faults. They hold the guarded bytes, and the stack on which the work is done.
 * It is for the deciding thread alone. The vault is its only user.
 */
#ifndef CITADEL_MONITOR_CRYPTO_GATE_H
#define CITADEL_MONITOR_CRYPTO_GATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GATE_ARGUMENTS 4
#define GATE_ANY_SIZE SIZE_MAX

/* Memory of the caller's, to be read or written. */
struct gate_argument {
	void *data;
	size_t size;
};

#define GATE_BYTES(data, size) ((struct gate_argument){ (void *)(data), size })
#define GATE_OBJECT(pointer) GATE_BYTES(pointer, sizeof(*(pointer)))

typedef bool gate_fn(void *guarded, const struct gate_argument *arguments);

/* One way in: the work, and the size that each of its arguments must have. */
struct gate_entry {
	gate_fn *work;
	size_t sizes[GATE_ARGUMENTS];
};

/*
 * Makes @size zeroed bytes to guard, or ends the process. @entries must last, and should be
 * read-only. There is one gate in a process.
 */
void gate_open(size_t size, const struct gate_entry *entries, size_t count);
/* Wipes them. */
void gate_close(void);

/*
 * Gives what the work returns. The arguments are copied and checked inside. It ends the process if
 * there is no such entry, or if an argument has another size or reaches into the gate.
 */
bool gate_call(size_t entry, const struct gate_argument arguments[GATE_ARGUMENTS]);

#define GATE_CALL(entry, ...) \
	gate_call(entry, (const struct gate_argument[GATE_ARGUMENTS]){ __VA_ARGS__ })

/* Did a read from outside fault when it was tried? Under SGX it does only with EDMM. */
bool gate_is_in_force(void);

#endif
