// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for the state of the machine
 *
 * The host name, the clock, mounts, modules and the like are unlabelled, and
 * nearly all take a capability to change. So a process with secrecy tags keeps
 * only the capabilities whose every use some other hook judges, and CAP_SYS_ADMIN
 * over namespaces of its own: see namespace.c.
 */

#include <linux/capability.h>
#include <linux/user_namespace.h>

#include "compat.h"
#include "decide/flow.h"
#include "hooks/hooks.h"

#define KEPT (BIT_ULL(CAP_CHOWN) | BIT_ULL(CAP_DAC_OVERRIDE) | BIT_ULL(CAP_DAC_READ_SEARCH) | \
	      BIT_ULL(CAP_FOWNER) | BIT_ULL(CAP_FSETID) | BIT_ULL(CAP_SETFCAP) | \
	      BIT_ULL(CAP_LINUX_IMMUTABLE) | BIT_ULL(CAP_MKNOD) | BIT_ULL(CAP_LEASE) | \
	      BIT_ULL(CAP_SETUID) | BIT_ULL(CAP_SETGID) | BIT_ULL(CAP_SETPCAP) | \
	      BIT_ULL(CAP_KILL) | BIT_ULL(CAP_SYS_PTRACE) | BIT_ULL(CAP_SYS_NICE) | \
	      BIT_ULL(CAP_SYS_RESOURCE) | BIT_ULL(CAP_SYS_CHROOT) | \
	      BIT_ULL(CAP_IPC_LOCK) | BIT_ULL(CAP_IPC_OWNER) | \
	      BIT_ULL(CAP_NET_BIND_SERVICE) | BIT_ULL(CAP_NET_ADMIN))

/* These hooks' callers cannot be restarted, so only the flow rule counts. */
int citadel_check_system(const char *name, unsigned long operations, enum citadel_manner manner)
{
	if (citadel_rule_allows(citadel_acting_domain()->label, NULL, operations))
		return 0;
	return citadel_refuse(&(struct citadel_object){ .name = name, .manner = manner }, -EPERM,
			      "it is closed to a process with this label");
}

#define NAME(capability) \
	[capability] = "the capability " #capability

static const char *capability_name(int capability)
{
	static const char *const names[CAP_LAST_CAP + 1] = {
		NAME(CAP_NET_BROADCAST), NAME(CAP_NET_RAW), NAME(CAP_SYS_MODULE),
		NAME(CAP_SYS_RAWIO), NAME(CAP_SYS_PACCT), NAME(CAP_SYS_ADMIN),
		NAME(CAP_SYS_BOOT), NAME(CAP_SYS_TIME), NAME(CAP_SYS_TTY_CONFIG),
		NAME(CAP_AUDIT_WRITE), NAME(CAP_AUDIT_CONTROL), NAME(CAP_MAC_OVERRIDE),
		NAME(CAP_MAC_ADMIN), NAME(CAP_SYSLOG), NAME(CAP_WAKE_ALARM),
		NAME(CAP_BLOCK_SUSPEND), NAME(CAP_AUDIT_READ), NAME(CAP_PERFMON),
		NAME(CAP_BPF), NAME(CAP_CHECKPOINT_RESTORE),
	};

	return names[capability] ?: "a capability";
}

static int hook_capable(const struct cred *cred, struct user_namespace *ns, int capability,
			unsigned int options)
{
	if (likely(!citadel_current_label()) || !in_task() || KEPT & BIT_ULL(capability) ||
	    options & CAP_OPT_INNS || citadel_cred(cred)->stacked)
		return 0;
	/* The kernel also asks about other processes, and just to choose a path. */
	if (cred != current_cred())
		return 0;
	if (capability == CAP_SYS_ADMIN && ns->ns.security == citadel_current_label())
		return 0;
	return citadel_check_system(capability_name(capability), CITADEL_WRITE,
				    options & CAP_OPT_NOAUDIT ? CITADEL_QUIET : CITADEL_PLAIN);
}

static int hook_kernel_module_request(char *name)
{
	return citadel_check_system("loading a module", CITADEL_WRITE, CITADEL_QUIET);
}

static int hook_syslog(int type)
{
	return citadel_check_label(NULL, "the kernel's log", CITADEL_READ);
}

#ifdef CONFIG_BPF_SYSCALL
static int hook_bpf(int command, union bpf_attr *attr, unsigned int size)
{
	return citadel_check_system("BPF", CITADEL_RW, CITADEL_PLAIN);
}
#endif

#ifdef CONFIG_PERF_EVENTS
static int hook_perf_event_open(CITADEL_PERF_OPEN_ARGS(type))
{
	return citadel_check_system("perf events", CITADEL_RW, CITADEL_PLAIN);
}
#endif

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(capable, hook_capable),
	LSM_HOOK_INIT(kernel_module_request, hook_kernel_module_request),
	LSM_HOOK_INIT(syslog, hook_syslog),
#ifdef CONFIG_BPF_SYSCALL
	LSM_HOOK_INIT(bpf, hook_bpf),
#endif
#ifdef CONFIG_PERF_EVENTS
	LSM_HOOK_INIT(perf_event_open, hook_perf_event_open),
#endif
};

void __init citadel_add_system_hooks(void)
{
	citadel_add_hooks(hooks);
}
