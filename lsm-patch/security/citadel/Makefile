# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_SECURITY_CITADEL) := citadel.o

# Talking to the monitor and to clients
citadel-y += ask.o client.o codec.o event.o lease.o link.o memento.o messages.o noise.o
citadel-y += inspect.o publish.o question.o request.o reserve.o

# Deciding
citadel-y += anchor.o cache.o defer.o digest.o facts.o flow.o label.o output.o recent.o
citadel-y += meter.o refusal.o resolve.o

# Changing labels and privileges
citadel-y += alone.o change.o delegation.o durable.o outside.o pages.o relabel.o visit.o walk.o

# Hooks, and the objects that they judge
citadel-y += descriptor.o device.o exec.o file.o hardened.o inet.o inode.o ioctl.o ipc.o
citadel-y += listing.o metadata.o net.o pipe.o proc.o process.o setup.o socket.o system.o
citadel-y += task.o unix.o use.o

# For compat.h
citadel-probe = $(shell grep -qs '$(2)' $(srctree)/include/linux/$(1) && echo -DCITADEL_HAVE_$(3))
citadel-found := $(call citadel-probe,spinlock.h,GUARD_1.spinlock_bh,BH_GUARD)
citadel-found += $(call citadel-probe,lsm_hook_defs.h,perf_event_open.*_attr,PERF_ATTR)
ccflags-y += $(citadel-found)
