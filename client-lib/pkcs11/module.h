/* SPDX-License-Identifier: Apache-2.0 */
/*
 * citadel-pkcs11.so: read-only tokens, whose objects are the monitor's keys for signing.
 *
 * It keeps no descriptor, and the monitor keeps no session. So a child of fork() carries on with
 * its parent's handles, and so does every process after a restart of the monitor. It is not
 * trusted: the monitor judges each signature by who the kernel says is asking.
 */
#ifndef CITADEL_CLIENT_LIB_PKCS11_MODULE_H
#define CITADEL_CLIENT_LIB_PKCS11_MODULE_H

#include <p11-kit/pkcs11.h>
#include <stdbool.h>
#include <stdint.h>

/* The monitor's limits. */
#define MAX_KEYS 128
#define MAX_KEY_NAME 64

/* Each type has its own token: libp11 0.4.12 finds no key on one that holds an Ed25519 key. */
enum slot {
	SLOT_P256,
	SLOT_ED25519,
	SLOT_COUNT
};

static inline CK_MECHANISM_TYPE mechanism_of(CK_SLOT_ID slot)
{
	return slot == SLOT_P256 ? CKM_ECDSA : CKM_EDDSA;
}

#define MAX_SESSIONS 1024
#define MAX_OBJECTS (2 * MAX_KEYS)
#define MAX_PUBLIC_KEY 65
#define SIGNATURE_SIZE 64
#define MAX_DIGEST 64
/* With a key's name and public half, it must fit in a request. */
#define MAX_MESSAGE 32000

struct key {
	/* Of its private object. That of the public one is the next. No handle is used twice. */
	CK_OBJECT_HANDLE handle;
	enum slot slot;
	bool imported;
	char name[MAX_KEY_NAME + 1];
	uint8_t public_key[MAX_PUBLIC_KEY];
	size_t public_size;
};

struct keys {
	struct key items[MAX_KEYS];
	size_t count;
};

struct signing {
	/* Its handle is 0 unless a signature has been begun. */
	struct key key;
	/* What C_SignUpdate() has been given. */
	uint8_t *message;
	size_t size;
};

struct session {
	CK_SESSION_HANDLE handle;
	CK_SLOT_ID slot;
	CK_FLAGS flags;
	/* What a search has yet to return, in reverse; NULL if there is no search. */
	CK_OBJECT_HANDLE *found;
	size_t found_count;
	struct signing signing;
};

/* sessions.c */

/* One lock guards the sessions and the keys. Nothing waits for the monitor while it holds that. */
bool module_lock(void);
void module_unlock(const bool *held);

#define LOCKED __attribute__((cleanup(module_unlock))) const bool locked = module_lock()

/* These need the lock. */
CK_RV check_started(void);
CK_RV check_slot(CK_SLOT_ID slot);
CK_RV session_find(CK_SESSION_HANDLE handle, struct session **session);

/* objects.c: it needs the lock, and gives NULL if the session's token has no such object. */

const struct key *key_of_object(const struct session *session, CK_OBJECT_HANDLE object);

/* monitor.c: call these without the lock. */

bool monitor_is_reachable(void);
/* It leaves the handles 0. */
CK_RV monitor_list(struct keys *keys);
CK_RV monitor_sign(const struct key *key, const uint8_t *data, size_t size,
		   uint8_t signature[SIGNATURE_SIZE]);

#endif
