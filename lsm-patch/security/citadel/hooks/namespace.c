// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for namespaces and mounts
 *
 * A namespace that a process with secrecy tags makes has that process's label for
 * good. Only processes with exactly that label may enter it or change it, and they
 * may enter or change no other. All who are in it descend from them, so none is
 * less secret than what they do there.
 */

#include <linux/fs_context.h>
#include <linux/ns_common.h>

#include "decide/flow.h"
#include "hooks/hooks.h"

static void hook_ns_init(struct ns_common *ns)
{
	ns->security = citadel_secret_label();
}

static int hook_ns_access(struct ns_common *ns, unsigned int options)
{
	if (ns->security == citadel_secret_label())
		return 0;
	return citadel_refuse(&(struct citadel_object){
		.label = ns->security,
		.name = "a namespace",
		.manner = options & CAP_OPT_NOAUDIT ? CITADEL_QUIET : CITADEL_PLAIN,
	}, -EPERM, "a namespace can be entered or changed only under the label that made it");
}

/* Mounting one of these changes nothing that another mount namespace can see. */
static int hook_fs_context_create(struct fs_context *fc)
{
	static const char *const types[] = { "devpts", "mqueue", "overlay", "proc", "tmpfs" };

	if (match_string(types, ARRAY_SIZE(types), fc->fs_type->name) >= 0)
		return 0;
	return citadel_check_system("a mount of that type of file system", CITADEL_WRITE,
				    CITADEL_PLAIN);
}

static int hook_fs_context_parse_param(struct fs_context *fc, struct fs_parameter *parameter)
{
	int err = hook_fs_context_create(fc);

	/* An overlay marks its upper directory as in use, which other mounters notice. */
	if (!err && !strcmp(parameter->key, "upperdir"))
		err = citadel_meter_label(NULL, "an overlay");
	return err ?: -ENOPARAM;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(ns_init, hook_ns_init),
	LSM_HOOK_INIT(ns_access, hook_ns_access),
	LSM_HOOK_INIT(fs_context_create, hook_fs_context_create),
	LSM_HOOK_INIT(fs_context_parse_param, hook_fs_context_parse_param),
};

void __init citadel_add_namespace_hooks(void)
{
	citadel_add_hooks(hooks);
}
