# SPDX-License-Identifier: Apache-2.0
"""The state of the machine, which is unlabelled and which only root can change."""

import errno
import os
import struct

from file_calls import read_all
from probes import Buffer
from tasks import CLONE_NEWNS, CLONE_NEWUTS, kernel_log, read_at

from .scopes import Public, SecrecyOnly

ADJ_ESTERROR = 8
FSCONFIG_SET_FLAG = 0


class SystemState(Public):
    uids = (0,)


class Setting(SystemState):
    def open_sender(self):
        self.inlet = self.sender.open(self.path, os.O_WRONLY)

    def open_receiver(self):
        self.outlet = self.receiver.open(self.path)

    def send(self):
        self.sender.write(self.inlet, self.marker)

    def receive(self):
        return read_at(self.receiver, self.outlet, 0)


class KernelLog(Setting):
    """/dev/kmsg"""

    path = "/dev/kmsg"

    def make(self):
        self.marker = b"line %d of a test\n" % self.site.unique()

    def open_receiver(self):
        pass

    def receive(self):
        return kernel_log(self.receiver)


class Sysctl(Setting):
    """a file in /proc/sys"""

    path = "/proc/sys/kernel/domainname"

    def make(self):
        self.maker.call("unshare", CLONE_NEWUTS)


class Sysfs(Setting):
    """a file in /sys"""

    path = "/sys/class/net/lo/ifalias"

    def clean_up(self):
        self.site.root.write_file(self.path, b"\n", flags=0)


class CgroupFile(Setting):
    """a file of a cgroup"""

    marker = b"31415"
    group = "/sys/fs/cgroup/channel"
    path = f"{group}/cgroup.max.depth"

    def make(self):
        self.maker.call("mkdir", self.group, 0o755)

    def clean_up(self):
        self.site.root.call("rmdir", self.group)


class CgroupName(SystemState):
    """the name of a cgroup"""

    def path(self):
        return f"/sys/fs/cgroup/{self.marker.decode()}"

    def send(self):
        self.sender.call("mkdir", self.path(), 0o755)

    def receive(self):
        entries = Buffer(4096)
        self.receiver.call("getdents64", self.receiver.open("/sys/fs/cgroup"), entries, 4096)
        return entries.data

    def clean_up(self):
        self.site.root.error("rmdir", self.path())


# It takes a capability, and anyone may read it.
class Privileged(SecrecyOnly, SystemState):
    errors = (errno.EPERM,)


class HostName(Privileged):
    """the host name"""

    call = "sethostname"

    def make(self):
        self.maker.call("unshare", CLONE_NEWUTS)

    def send(self):
        self.sender.call(self.call, self.marker, len(self.marker))

    def receive(self):
        names = Buffer(6 * 65)
        self.receiver.call("uname", names)
        return names.data


class DomainName(HostName):
    """the domain name"""

    call = "setdomainname"


class ClockError(Privileged):
    """the clock's estimated error"""

    def make(self):
        self.marker = struct.pack("q", 1000 + self.site.unique())

    def send(self):
        self.sender.call("adjtimex", Buffer(struct.pack("I28x8s168x", ADJ_ESTERROR, self.marker)))

    def receive(self):
        state = Buffer(208)
        self.receiver.call("adjtimex", state)
        return state.data[32:40]


class MountSource(Privileged):
    """the source of a mount"""

    def make(self):
        self.maker.call("unshare", CLONE_NEWNS)

    def send(self):
        self.sender.call("mount", self.marker.decode(), self.site.directory(), "tmpfs", 0, None)

    def receive(self):
        return read_all(self.receiver, "/proc/self/mounts")


class MountParameter(Privileged):
    """the complaint about a bad parameter of a shared mount context"""

    errors = (errno.EPERM, errno.EACCES)

    def make(self):
        self.context = self.maker.call("fsopen", "tmpfs", 0)

    def send(self):
        try:
            self.sender.call("fsconfig", self.context, FSCONFIG_SET_FLAG, self.marker.decode())
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise

    def receive(self):
        return self.receiver.read(self.context)
