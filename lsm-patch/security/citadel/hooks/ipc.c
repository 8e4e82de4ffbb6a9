// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for System V IPC and keys
 *
 * ipc_permission is not used, since ipcperms() drops its error.
 */

#include <linux/key.h>
#include <linux/msg.h>
#include <linux/sem.h>
#include <uapi/linux/shm.h>

#include "decide/flow.h"
#include "hooks/hooks.h"
#include "state/ipc.h"

static int check_ipc(const struct kern_ipc_perm *ipc, unsigned long operations)
{
	return citadel_check_label(citadel_ipc(ipc)->label, "a System V IPC object", operations);
}

/* Anyone can probe for a shared key, so only a task that may write to all gets one. */
static int hook_ipc_alloc(struct kern_ipc_perm *ipc)
{
	int err;

	citadel_ipc(ipc)->label = citadel_current_label();
	if (ipc->key == IPC_PRIVATE)
		return 0;
	err = citadel_check(&(struct citadel_object){ .manner = CITADEL_QUIET }, CITADEL_WRITE);
	citadel_ipc(ipc)->private_key = err;
	return err == -EACCES ? 0 : err;
}

static void hook_ipc_key_space(struct kern_ipc_perm *ipc, const void **space)
{
	if (!ipc || citadel_ipc(ipc)->private_key)
		*space = citadel_current_label();
}

/* A reader leaves its pid and the time behind, and picks which message it takes. */
static int check_noticed_read(const struct kern_ipc_perm *ipc)
{
	return check_ipc(ipc, CITADEL_READ) ?:
	       citadel_meter_label(citadel_ipc(ipc)->label, "a System V IPC object");
}

static int hook_ipc_read(struct kern_ipc_perm *ipc, bool take)
{
	/* Reading /proc/sysvipc must not taint. */
	const struct citadel_object object = {
		.label = citadel_ipc(ipc)->label,
		.manner = CITADEL_QUIET,
	};

	return take ? check_noticed_read(ipc) : citadel_check(&object, CITADEL_READ);
}

static int hook_ipc_control(struct kern_ipc_perm *ipc, int command)
{
	/* Without an object it asks for the namespace's limits and totals. */
	if (!ipc)
		return 0;

	switch (command) {
	case IPC_RMID:
	case IPC_SET:
		return check_ipc(ipc, CITADEL_WRITE);
	default:
		return check_ipc(ipc, CITADEL_READ);
	}
}

static int hook_sem_semctl(struct kern_ipc_perm *ipc, int command)
{
	if (command == SETVAL || command == SETALL)
		return check_ipc(ipc, CITADEL_WRITE);
	return hook_ipc_control(ipc, command);
}

static int hook_shm_shmctl(struct kern_ipc_perm *ipc, int command)
{
	if (command == SHM_LOCK || command == SHM_UNLOCK)
		return check_ipc(ipc, CITADEL_WRITE);
	return hook_ipc_control(ipc, command);
}

static int hook_msg_queue_msgsnd(struct kern_ipc_perm *ipc, struct msg_msg *message, int flags)
{
	return check_ipc(ipc, CITADEL_WRITE);
}

/* Whether an operation blocks tells the semaphore's value. */
static int hook_sem_semop(struct kern_ipc_perm *ipc, struct sembuf *operations, unsigned int count,
			  int alter)
{
	return alter ? check_ipc(ipc, CITADEL_RW) : check_noticed_read(ipc);
}

static int hook_shm_shmat(struct kern_ipc_perm *ipc, char __user *address, int flags)
{
	return flags & SHM_RDONLY ? check_noticed_read(ipc) : check_ipc(ipc, CITADEL_RW);
}

#ifdef CONFIG_KEYS
/* Keys are all unlabelled. Their callers drop errors, so only the flow rule counts. */
static int check_key(unsigned long operations, int err)
{
	return citadel_allows(NULL, operations) ? 0 :
		citadel_refuse(&(struct citadel_object){ .name = "a key or keyring" }, err,
			       "keys cannot be labelled");
}

/* The error of a kernel without keys, so that container runtimes go on without a keyring. */
static int hook_key_alloc(struct key *key, const struct cred *cred, unsigned long flags)
{
	return check_key(CITADEL_WRITE, -ENOSYS);
}

static int hook_key_change(struct key *key)
{
	return check_key(CITADEL_WRITE, -EACCES);
}

static int hook_key_permission(key_ref_t key, const struct cred *cred, enum key_need_perm need)
{
	switch (need) {
	case KEY_NEED_VIEW:
	case KEY_NEED_READ:
	case KEY_NEED_SEARCH:
	case KEY_DEFER_PERM_CHECK:
		return check_key(CITADEL_READ, -EACCES);
	default:
		return check_key(CITADEL_WRITE, -EACCES);
	}
}
#endif

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(ipc_key_space, hook_ipc_key_space),
	LSM_HOOK_INIT(ipc_read, hook_ipc_read),
	LSM_HOOK_INIT(msg_queue_alloc_security, hook_ipc_alloc),
	LSM_HOOK_INIT(msg_queue_msgctl, hook_ipc_control),
	LSM_HOOK_INIT(msg_queue_msgsnd, hook_msg_queue_msgsnd),
	LSM_HOOK_INIT(sem_alloc_security, hook_ipc_alloc),
	LSM_HOOK_INIT(sem_semctl, hook_sem_semctl),
	LSM_HOOK_INIT(sem_semop, hook_sem_semop),
	LSM_HOOK_INIT(shm_alloc_security, hook_ipc_alloc),
	LSM_HOOK_INIT(shm_shmctl, hook_shm_shmctl),
	LSM_HOOK_INIT(shm_shmat, hook_shm_shmat),
#ifdef CONFIG_KEYS
	LSM_HOOK_INIT(key_alloc, hook_key_alloc),
	LSM_HOOK_INIT(key_change, hook_key_change),
	LSM_HOOK_INIT(key_permission, hook_key_permission),
#endif
};

void __init citadel_add_ipc_hooks(void)
{
	citadel_add_hooks(hooks);
}
