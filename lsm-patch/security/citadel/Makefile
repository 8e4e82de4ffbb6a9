# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_SECURITY_CITADEL) := citadel.o

# The layers, from the top. Each may use those below it, and upcalls.h has the few
# calls that go the other way.
citadel-y += lsm.o

# Requests from clients, on /dev/citadel
citadel-y += control/delegate.o control/device.o control/gateway.o control/inspect.o
citadel-y += control/publish.o control/request.o control/reserve.o control/resolve.o
citadel-y += control/shared.o control/tree.o control/tree_links.o

# The hooks, each of which says what flow an operation is
citadel-y += hooks/exec.o hooks/file.o hooks/fs_ioctl.o hooks/hardened.o hooks/inet.o
citadel-y += hooks/inode.o hooks/ioctl.o hooks/ipc.o hooks/listing.o hooks/lock.o
citadel-y += hooks/metadata.o hooks/namespace.o hooks/netlink.o hooks/process.o hooks/socket.o
citadel-y += hooks/steer.o hooks/system.o hooks/task.o hooks/unix.o

# Changing the label of a process or a file
citadel-y += change/file.o change/own_objects.o change/pinned_pages.o change/pipe_buffer.o
citadel-y += change/private_copy.o change/process.o change/sync.o

# Deciding on a flow, and the cache of reservations
citadel-y += decide/cache.o decide/defer.o decide/file.o decide/flow.o decide/known_safe.o
citadel-y += decide/latch.o decide/meter.o decide/network.o decide/proc.o decide/recent.o
citadel-y += decide/refusal.o decide/shared.o decide/socket.o

# The link to the monitor, on /dev/citadel-monitor
citadel-y += link/audit.o link/device.o link/lease.o link/queue.o

# Labels, and what is kept for each object
citadel-y += state/delegation.o state/device.o state/digest.o state/domain.o state/inode.o
citadel-y += state/label.o state/named_file.o state/output.o state/question.o state/socket.o
citadel-y += state/task.o

# Protobuf and Noise, which also compile in user space
citadel-y += wire/codec.o wire/messages.o wire/noise.o

ccflags-y += -I$(src)

# For compat.h
citadel-probe = $(shell grep -qs '$(2)' $(srctree)/include/linux/$(1) && echo -DCITADEL_HAVE_$(3))
citadel-found := $(call citadel-probe,spinlock.h,GUARD_1.spinlock_bh,BH_GUARD)
citadel-found += $(call citadel-probe,lsm_hook_defs.h,perf_event_open.*_attr,PERF_ATTR)
citadel-found += $(call citadel-probe,netdevice.h,netns_immutable,NETNS_IMMUTABLE)
ccflags-y += $(citadel-found)
