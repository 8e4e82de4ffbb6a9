/* SPDX-License-Identifier: Apache-2.0 */
/* What the library's files share. None of it is exported. */
#ifndef CITADEL_CLIENT_LIB_INTERNAL_H
#define CITADEL_CLIENT_LIB_INTERNAL_H

#include <citadel/citadel.h>

#include "calls.pb-c.h"
#include "client.pb-c.h"

/* error.c: each sets errno and the reason, and returns -1. */

int fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
int fail_at_line(int error, unsigned int line, const char *reason);
int fail_memory(void);
int fail_reply(void);
/* Returns 0 if `flags` holds nothing but `known`. */
int check_flags(unsigned int flags, unsigned int known);
/* Call it first, since the device would otherwise be opened in a closed descriptor's place. */
int check_fd(int fd);

/*
 * result.c: a result is one zeroed object that owns any number of further allocations. Replies are
 * unpacked into it, so its members can point into them. On failure these return NULL, having
 * called fail().
 */

void *result_new(size_t size);
void *result_alloc(void *result, size_t count, size_t size);
void *result_unpack(void *result, const ProtobufCMessageDescriptor *type, ProtobufCBinaryData data);
/* A copy of the list, ending with NULL. */
const char *const *result_strings(void *result, char *const *strings, size_t count);
/* Fills in `label` from `wire`, for which NULL is the empty label. Returns 0 or -1. */
int result_label(void *result, struct citadel_label *label, const Citadel__Label *wire);
const struct citadel_bytes *result_bytes(void *result, ProtobufCBinaryData wire);
void result_cleanup(void *pointer);

#define AUTO_RESULT __attribute__((cleanup(result_cleanup)))

/* Hands over what an AUTO_RESULT variable holds. */
#define TAKE(variable)                                   \
	({                                               \
		__typeof__(variable) taken = (variable); \
		(variable) = NULL;                       \
		taken;                                   \
	})

/* device.c */

struct device {
	int fd;
	int cancel_state;
};

/* The thread cannot be cancelled until device_close(), which is safe after a failure too. */
int device_open(struct device *device);
void device_close(struct device *device);

#define AUTO_DEVICE __attribute__((cleanup(device_close)))

/* Keeps errno. Declare such descriptors after the device, so that they cannot be cancelled either.
 */
void close_quietly(const int *fd);

#define AUTO_CLOSE __attribute__((cleanup(close_quietly)))

/* One request and its answer. The caller fills in `request` and `call`, which may be NULL. */
struct exchange {
	Citadel__Request request;
	const Citadel__Call *call;
	/* These belong to the result. `answer` is set whenever `call` is. */
	const Citadel__Reply *reply;
	const Citadel__Result *answer;
};

struct exchange exchange_of(Citadel__Action action, const Citadel__Call *call);
/* Fails unless both the kernel and the monitor did as they were asked. */
int device_exchange(const struct device *device, struct exchange *exchange, void *result);
/* The same, on a descriptor of its own. */
int exchange_once(struct exchange *exchange, void *result);
void copy_labelling(struct citadel_labelling *labelling, const Citadel__Reply *reply);

/* why.c: fails unless libsodium can be used. */
int check_sodium(void);

/* label.c */

/* ACTION_RELABEL, with the arguments of citadel_change_fd(). A failure leaves *labelling alone. */
int relabel(int fd, const Citadel__Call *call, unsigned int flags,
	    struct citadel_labelling **labelling);

static inline const unsigned char *key_or_null(ProtobufCBinaryData key)
{
	return key.len == CITADEL_KEY_SIZE ? key.data : NULL;
}

#endif
