// SPDX-License-Identifier: Apache-2.0
/* Starting the module, its lock, and its sessions. */
#include <pthread.h>
#include <stdlib.h>

#include "client-lib/pkcs11/module.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* `inherited` lets a child of fork() initialize again, as the standard asks but few programs do. */
static bool started, inherited, logged_in[SLOT_COUNT];
/* A session is at its handle modulo MAX_SESSIONS. */
static struct session *sessions[MAX_SESSIONS];
static CK_SESSION_HANDLE last_handle;
static size_t session_counts[SLOT_COUNT];

bool module_lock(void)
{
	return pthread_mutex_lock(&lock) == 0;
}

void module_unlock(const bool *held)
{
	if (*held)
		pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
	pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
	inherited = true;
	pthread_mutex_unlock(&lock);
}

static bool watches_forks;

__attribute__((constructor)) static void watch_forks(void)
{
	watches_forks = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

CK_RV check_started(void)
{
	return started ? CKR_OK : CKR_CRYPTOKI_NOT_INITIALIZED;
}

CK_RV check_slot(CK_SLOT_ID slot)
{
	return check_started() ?: slot < SLOT_COUNT ? CKR_OK : CKR_SLOT_ID_INVALID;
}

CK_RV session_find(CK_SESSION_HANDLE handle, struct session **session)
{
	*session = sessions[handle % MAX_SESSIONS];
	if (*session && (*session)->handle == handle)
		return CKR_OK;
	return started ? CKR_SESSION_HANDLE_INVALID : CKR_CRYPTOKI_NOT_INITIALIZED;
}

static void end_session(struct session *session)
{
	sessions[session->handle % MAX_SESSIONS] = NULL;
	if (!--session_counts[session->slot])
		logged_in[session->slot] = false;
	free(session->found);
	free(session->signing.message);
	free(session);
}

static void end_sessions(CK_SLOT_ID slot)
{
	for (size_t i = 0; i < MAX_SESSIONS; i++)
		if (sessions[i] && sessions[i]->slot == slot)
			end_session(sessions[i]);
}

CK_RV C_Initialize(void *arguments)
{
	const CK_C_INITIALIZE_ARGS *given = arguments;
	LOCKED;

	if (given && given->CreateMutex && !(given->flags & CKF_OS_LOCKING_OK))
		return CKR_CANT_LOCK;
	if (!watches_forks)
		return CKR_HOST_MEMORY;
	if (started && !inherited)
		return CKR_CRYPTOKI_ALREADY_INITIALIZED;
	started = true;
	inherited = false;
	return CKR_OK;
}

CK_RV C_Finalize(void *reserved)
{
	LOCKED;
	CK_RV outcome = reserved ? CKR_ARGUMENTS_BAD : check_started();

	if (outcome)
		return outcome;
	end_sessions(SLOT_P256);
	end_sessions(SLOT_ED25519);
	started = false;
	return CKR_OK;
}

/* Some programs ask for a session that can write although they only sign, so they get one. */
CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void *application, CK_NOTIFY notify,
		    CK_SESSION_HANDLE *handle)
{
	LOCKED;
	CK_RV outcome = handle ? check_slot(slot) : CKR_ARGUMENTS_BAD;
	struct session *session;

	(void)application;
	(void)notify;
	if (outcome)
		return outcome;
	if (!(flags & CKF_SERIAL_SESSION))
		return CKR_SESSION_PARALLEL_NOT_SUPPORTED;
	if (session_counts[SLOT_P256] + session_counts[SLOT_ED25519] == MAX_SESSIONS)
		return CKR_SESSION_COUNT;
	session = calloc(1, sizeof(*session));
	if (!session)
		return CKR_HOST_MEMORY;
	do
		last_handle++;
	while (sessions[last_handle % MAX_SESSIONS]);
	session->handle = *handle = last_handle;
	session->slot = slot;
	session->flags = flags;
	sessions[last_handle % MAX_SESSIONS] = session;
	session_counts[slot]++;
	return CKR_OK;
}

CK_RV C_CloseSession(CK_SESSION_HANDLE handle)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = session_find(handle, &session);

	if (!outcome)
		end_session(session);
	return outcome;
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot)
{
	LOCKED;
	CK_RV outcome = check_slot(slot);

	if (!outcome)
		end_sessions(slot);
	return outcome;
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO *info)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = info ? session_find(handle, &session) : CKR_ARGUMENTS_BAD;

	if (outcome)
		return outcome;
	*info = (CK_SESSION_INFO){ .slotID = session->slot, .flags = session->flags };
	if (session->flags & CKF_RW_SESSION)
		info->state =
			logged_in[session->slot] ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION;
	else
		info->state =
			logged_in[session->slot] ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION;
	return CKR_OK;
}

static CK_RV set_login(CK_SESSION_HANDLE handle, bool state)
{
	LOCKED;
	struct session *session;
	CK_RV outcome = session_find(handle, &session);

	if (!outcome)
		logged_in[session->slot] = state;
	return outcome;
}

/* The policy says who may sign, so a PIN adds nothing. Some programs insist on giving one. */
CK_RV C_Login(CK_SESSION_HANDLE handle, CK_USER_TYPE user, CK_UTF8CHAR *pin, CK_ULONG size)
{
	(void)pin;
	(void)size;
	return user == CKU_SO ? CKR_USER_TYPE_INVALID : set_login(handle, true);
}

CK_RV C_Logout(CK_SESSION_HANDLE handle)
{
	return set_login(handle, false);
}
