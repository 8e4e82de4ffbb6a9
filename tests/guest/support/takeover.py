# SPDX-License-Identifier: Apache-2.0
"""The ways for one probe to take control of another process."""

import errno
import os

from probes import Buffer
from tasks import PTRACE_SEIZE, copy_memory, error_of

REFUSALS = ("EPERM", "EACCES")


def seize(probe, pid):
    probe.call("ptrace", PTRACE_SEIZE, pid, 0, 0)


def open_memory(probe, pid):
    probe.open(f"/proc/{pid}/mem", os.O_RDWR)


def copy_with(call):
    def copy(probe, pid):
        # Nothing is mapped there, which is found only after permission is given.
        error = error_of(copy_memory, probe, call, pid, Buffer(1), 0)
        if error != "EFAULT":
            raise OSError(getattr(errno, error), call)

    return copy


def take_descriptor(probe, pid):
    probe.call("pidfd_getfd", probe.call("pidfd_open", pid, 0), 0, 0)


WAYS = {
    "ptrace": seize,
    "mem": open_memory,
    "process_vm_readv": copy_with("process_vm_readv"),
    "process_vm_writev": copy_with("process_vm_writev"),
    "pidfd_getfd": take_descriptor,
}
