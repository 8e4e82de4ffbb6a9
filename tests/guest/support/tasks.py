# SPDX-License-Identifier: Apache-2.0
"""What tests have probes do to themselves and to each other: signal, trace, watch and wait."""

import errno
import signal
import struct
import time
from contextlib import contextmanager, suppress

from file_calls import filled, vector
from link_messages import pb
from probes import NUMBERS, Buffer, Gone, Struct

from citadel_vm.agent import DEFAULT_TIMEOUT

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWIPC, CLONE_NEWUSER = 0x20000, 0x4000000, 0x8000000, 0x10000000
CLONE_NEWPID = 0x20000000
PTRACE_TRACEME, PTRACE_PEEKDATA, PTRACE_POKEDATA, PTRACE_DETACH = 0, 2, 5, 17
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207
WAIT_ALL = 0x40000000
PR_SET_NAME = 15
# A real-time signal, so that each one sent is queued.
SIGNAL = 40
SIGNAL_SET = struct.pack("Q", 1 << (SIGNAL - 1))


def error_of(action, *arguments):
    """The name of the error that an action raises, or None."""
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def wait_until(condition):
    deadline = time.monotonic() + DEFAULT_TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def read_at(probe, fd, offset, size=256):
    return filled(probe, "pread64", fd, size=size, after=[offset])


def kernel_log(probe):
    """Its last few dozen lines."""
    read_all_action = 3
    return filled(probe, "syslog", read_all_action, size=8192)


@contextmanager
def sysctl(site, name, value):
    path = f"/proc/sys/{name}"
    before = site.root.read_file(path)
    site.root.write_file(path, value.encode(), flags=0)
    try:
        yield
    finally:
        site.root.write_file(path, before, flags=0)


def stat_field(probe, pid, number):
    """A field of /proc/PID/stat from the third on, numbered as in proc(5)."""
    return probe.read_file(f"/proc/{pid}/stat", 1024).rpartition(b")")[2].split()[number - 3]


def wait_for_state(observer, pid, state):
    wait_until(lambda: stat_field(observer, pid, 3) == state.encode())


def wait_until_blocked(observer, probe, call):
    """Wait until a probe sleeps in this system call. The observer must be able to control it."""
    prefix = f"{NUMBERS[call]} ".encode()
    wait_until(lambda: observer.read_file(f"/proc/{probe.pid}/syscall").startswith(prefix))


def new_memory(probe, size=4096):
    """Private memory, which lasts from one call to the next as the arena does not."""
    read_write, private_anonymous = 3, 0x22
    return probe.call("mmap", 0, size, read_write, private_anonymous, -1, 0)


def set_name(probe, name):
    probe.call("prctl", PR_SET_NAME, name + b"\0")


def wait_status(parent, child):
    status = Buffer(4)
    parent.call("wait4", child.pid, status, WAIT_ALL, None)
    return status.unpack("i")[0]


def die_in(probe, *call):
    with suppress(Gone):
        probe.call(*call)
        raise AssertionError("it survived")


def hold_signal(probe):
    """Keep SIGNAL pending for take_signal(), here and in children to come."""
    probe.call("rt_sigprocmask", signal.SIG_BLOCK, SIGNAL_SET, None, 8)
    return probe


def take_signal(probe):
    """The siginfo of a pending SIGNAL, or nothing."""
    info = Buffer(128)
    with suppress(BlockingIOError):
        probe.call("rt_sigtimedwait", SIGNAL_SET, info, bytes(16), 8)
        return info.data
    return b""


@contextmanager
def tracing(tracer, target):
    """Keep the target stopped under ptrace."""
    tracer.call("ptrace", PTRACE_SEIZE, target.pid, 0, 0)
    tracer.call("ptrace", PTRACE_INTERRUPT, target.pid, 0, 0)
    wait_status(tracer, target)
    try:
        yield
    finally:
        tracer.call("ptrace", PTRACE_DETACH, target.pid, 0, 0)


def copy_memory(probe, call, pid, local, remote_address):
    """process_vm_readv or process_vm_writev, with a Buffer as the local end."""
    probe.call(call, pid, vector(local), 1, Struct("PQ", remote_address, len(local.data)), 1, 0)
    return local.data


def count_time(probe, pid=0, cpu=-1, kernel=False):
    """Open a perf event on the CPU clock."""
    software, exclude_kernel = 1, 1 << 5
    attributes = struct.pack("II32xQ16x", software, 64, 0 if kernel else exclude_kernel)
    return probe.call("perf_event_open", attributes, pid, cpu, -1, 0)


def start_request(probe, device, action, call, **fields):
    """Begin a request on /dev/citadel. After finish(), the reply is there to read."""
    request = pb.Request(version=1, action=action, body=call.SerializeToString(), **fields)
    probe.start("write", device, request.SerializeToString(), request.ByteSize())


def guest_time(site):
    now = Buffer(16)
    site.root.call("clock_gettime", time.CLOCK_REALTIME, now)
    seconds, nanoseconds = now.unpack("2q")
    return seconds + nanoseconds / 1e9


def group_of(site, *labels):
    members = [hold_signal(site.process()) for _ in labels]
    for member, tags in zip(members, labels, strict=True):
        member.call("setpgid", 0, members[0].pid)
        member.change(add=tags)
    return members
