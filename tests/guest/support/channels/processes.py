# SPDX-License-Identifier: Apache-2.0
"""What one process does to another, or sees of it. The object is one of the two."""

import errno
import os
import resource
import struct

from probes import Buffer
from tasks import (
    PTRACE_PEEKDATA,
    PTRACE_POKEDATA,
    SIGNAL,
    copy_memory,
    hold_signal,
    new_memory,
    read_at,
    set_name,
    stat_field,
    take_signal,
    tracing,
)

from . import MARKER, Channel

SI_QUEUE = -1
IOPRIO_WHO_PROCESS, IOPRIO_BEST_EFFORT = 1, 2 << 13
ARG_START, ENV_START = 48, 50


class IntoReceiver(Channel):
    @classmethod
    def applies(cls, case):
        return super().applies(case) and case.object == case.receiver


class OutOfSender(Channel):
    @classmethod
    def applies(cls, case):
        return super().applies(case) and case.object == case.sender


# Control needs an equal label, even where data could flow.
class Controlling(Channel):
    errors = (errno.EPERM, errno.EACCES)

    @classmethod
    def applies(cls, case):
        return super().applies(case) and (case.refused or case.sender == case.receiver)

    def make(self):
        self.address = new_memory(self.maker)


class Kill(IntoReceiver):
    """kill"""

    marker = struct.pack("i", SIGNAL)

    def make(self):
        hold_signal(self.maker)

    def send(self):
        self.sender.call("kill", self.receiver.pid, SIGNAL)

    def receive(self):
        return take_signal(self.receiver)


class ThreadKill(Kill):
    """tgkill"""

    def send(self):
        self.sender.call("tgkill", self.receiver.pid, self.receiver.pid, SIGNAL)


class GroupKill(Kill):
    """kill on a process group"""

    def open_receiver(self):
        self.receiver.call("setpgid", 0, 0)

    def send(self):
        self.sender.call("kill", -self.receiver.pid, SIGNAL)


class QueuedSignal(Kill):
    """the value that sigqueue sends"""

    marker = MARKER
    info = struct.pack("3i12x8s96x", SIGNAL, 0, SI_QUEUE, MARKER)

    def send(self):
        self.sender.call("rt_sigqueueinfo", self.receiver.pid, SIGNAL, self.info)


class PidfdSignal(QueuedSignal):
    """the value that pidfd_send_signal sends"""

    def open_sender(self):
        self.pidfd = self.sender.call("pidfd_open", self.receiver.pid, 0)

    def send(self):
        self.sender.call("pidfd_send_signal", self.pidfd, SIGNAL, self.info, 0)


# Each setting below makes two channels: set on the receiver, and read from the sender.
class SetOnReceiver(IntoReceiver):
    def send(self):
        self.set(self.sender, self.receiver.pid)

    def receive(self):
        return b"%d" % self.get(self.receiver, self.receiver.pid)


class ReadFromSender(OutOfSender):
    def send(self):
        self.set(self.sender, self.sender.pid)

    def receive(self):
        return b"%d" % self.get(self.receiver, self.sender.pid)


class Limit:
    marker = b"31415"

    def set(self, probe, pid):
        limit = struct.pack("2Q", int(self.marker), int(self.marker))
        probe.call("prlimit64", pid, resource.RLIMIT_FSIZE, limit, None)

    def get(self, probe, pid):
        limit = Buffer(16)
        probe.call("prlimit64", pid, resource.RLIMIT_FSIZE, None, limit)
        return limit.unpack("Q")[0]


class Nice:
    marker = b"1"
    # getpriority passes over what it may not see.
    errors = (errno.EACCES, errno.ESRCH)

    def set(self, probe, pid):
        probe.call("setpriority", os.PRIO_PROCESS, pid, int(self.marker))

    def get(self, probe, pid):
        return 20 - probe.call("getpriority", os.PRIO_PROCESS, pid)


class Scheduler:
    marker = b"%d" % os.SCHED_BATCH

    def set(self, probe, pid):
        probe.call("sched_setscheduler", pid, os.SCHED_BATCH, bytes(4))

    def get(self, probe, pid):
        return probe.call("sched_getscheduler", pid)


class Affinity:
    # The second of the guest's two CPUs.
    marker = b"2"
    cpus = 2

    def set(self, probe, pid):
        probe.call("sched_setaffinity", pid, 8, struct.pack("Q", int(self.marker)))

    def get(self, probe, pid):
        mask = Buffer(8)
        probe.call("sched_getaffinity", pid, 8, mask)
        return mask.unpack("Q")[0]


class IoPriority:
    marker = b"%d" % (IOPRIO_BEST_EFFORT | 6)

    def set(self, probe, pid):
        probe.call("ioprio_set", IOPRIO_WHO_PROCESS, pid, int(self.marker))

    def get(self, probe, pid):
        return probe.call("ioprio_get", IOPRIO_WHO_PROCESS, pid)


class OomScore:
    marker = b"314"

    def set(self, probe, pid):
        probe.write_file(f"/proc/{pid}/oom_score_adj", self.marker, flags=0)

    def get(self, probe, pid):
        return int(probe.read_file(f"/proc/{pid}/oom_score_adj"))


class SetLimit(Limit, SetOnReceiver):
    """a resource limit set on another process"""


class ReadLimit(Limit, ReadFromSender):
    """another process's resource limit"""


class SetNice(Nice, SetOnReceiver):
    """a nice value set on another process"""


class ReadNice(Nice, ReadFromSender):
    """another process's nice value"""


class SetScheduler(Scheduler, SetOnReceiver):
    """a scheduling policy set on another process"""


class ReadScheduler(Scheduler, ReadFromSender):
    """another process's scheduling policy"""


class SetAffinity(Affinity, SetOnReceiver):
    """CPU affinity set on another process"""


class ReadAffinity(Affinity, ReadFromSender):
    """another process's CPU affinity"""


class SetIoPriority(IoPriority, SetOnReceiver):
    """an I/O priority set on another process"""


class ReadIoPriority(IoPriority, ReadFromSender):
    """another process's I/O priority"""


class SetOomScore(OomScore, SetOnReceiver):
    """/proc/PID/oom_score_adj, written by another process"""


class ReadOomScore(OomScore, ReadFromSender):
    """/proc/PID/oom_score_adj, read by another process"""


class ProcComm(OutOfSender):
    """/proc/PID/comm"""

    file = "comm"

    def open_receiver(self):
        path = f"/proc/{self.sender.pid}/{self.file.format(self.sender.pid)}"
        self.fd = self.receiver.open(path)

    def send(self):
        set_name(self.sender, self.marker)

    def receive(self):
        return self.receiver.read(self.fd, 4096)


class ProcThreadComm(ProcComm):
    """/proc/PID/task/TID/comm"""

    file = "task/{}/comm"


class ProcStat(ProcComm):
    """/proc/PID/stat"""

    file = "stat"


class ProcStatus(ProcComm):
    """/proc/PID/status"""

    file = "status"


class ProcCmdline(ProcComm):
    """/proc/PID/cmdline"""

    file, start = "cmdline", ARG_START

    def send(self):
        self.sender.poke(int(stat_field(self.sender, "self", self.start)), self.marker)


class ProcEnviron(ProcCmdline):
    """/proc/PID/environ"""

    file, start = "environ", ENV_START


class ProcMaps(ProcComm):
    """an address in /proc/PID/maps"""

    file, marker = "maps", b"314159000"

    def send(self):
        private_anonymous_fixed = 0x32
        self.sender.call("mmap", int(self.marker, 16), 4096, 0, private_anonymous_fixed, -1, 0)


class ProcDescriptors(ProcComm):
    """a number in /proc/PID/fd"""

    file, marker = "fd", b"314\0"

    def send(self):
        self.sender.call("dup2", 0, 314)

    def receive(self):
        entries = Buffer(1024)
        self.receiver.call("getdents64", self.fd, entries, 1024)
        return entries.data


class ProcLink(OutOfSender):
    """where a link in /proc/PID/fd leads"""

    marker = b"/dev/zero"

    def send(self):
        self.fd = self.sender.open(self.marker.decode())

    def link(self):
        return f"/proc/{self.sender.pid}/fd/{self.fd}"

    def receive(self):
        path = Buffer(64)
        self.receiver.call("readlink", self.link(), path, 64)
        return path.data


class TakenDescriptor(Controlling, ProcLink):
    """pidfd_getfd"""

    def open_receiver(self):
        self.pidfd = self.receiver.call("pidfd_open", self.sender.pid, 0)

    def link(self):
        return f"/proc/self/fd/{self.receiver.call('pidfd_getfd', self.pidfd, self.fd, 0)}"


class ReadMemory(Controlling, OutOfSender):
    """process_vm_readv"""

    def send(self):
        self.sender.poke(self.address, MARKER)

    def receive(self):
        pid = self.sender.pid
        return copy_memory(self.receiver, "process_vm_readv", pid, Buffer(8), self.address)


class ReadProcMem(ReadMemory):
    """reading /proc/PID/mem"""

    def open_receiver(self):
        self.fd = self.receiver.open(f"/proc/{self.sender.pid}/mem")

    def receive(self):
        return read_at(self.receiver, self.fd, self.address)


class Peek(ReadMemory):
    """PTRACE_PEEKDATA"""

    def receive(self):
        word = Buffer(8)
        with tracing(self.receiver, self.sender):
            self.receiver.call("ptrace", PTRACE_PEEKDATA, self.sender.pid, self.address, word)
        return word.data


class WriteMemory(Controlling, IntoReceiver):
    """process_vm_writev"""

    def send(self):
        pid = self.receiver.pid
        copy_memory(self.sender, "process_vm_writev", pid, Buffer(MARKER), self.address)

    def receive(self):
        return self.receiver.peek(self.address, 8)


class WriteProcMem(WriteMemory):
    """writing /proc/PID/mem"""

    def open_sender(self):
        self.fd = self.sender.open(f"/proc/{self.receiver.pid}/mem", os.O_WRONLY)

    def send(self):
        self.sender.call("pwrite64", self.fd, MARKER, 8, self.address)


class Poke(WriteMemory):
    """PTRACE_POKEDATA"""

    def send(self):
        word = int.from_bytes(MARKER, "little")
        with tracing(self.sender, self.receiver):
            self.sender.call("ptrace", PTRACE_POKEDATA, self.receiver.pid, self.address, word)
