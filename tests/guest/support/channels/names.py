# SPDX-License-Identifier: Apache-2.0
"""The names in directories, and the places where the kernel shows them."""

import os
import stat
from contextlib import suppress

from file_calls import MS_BIND, filled, mounted, read_all
from probes import AT_FDCWD

from .stored import NAME, Directory, Stored, secrecy_on_receipt

IN_CREATE = FAN_CREATE = 0x100
FAN_NONBLOCK, FAN_REPORT_DFID_NAME, FAN_MARK_ADD = 2, 0xC00, 1


class Create(Directory):
    """the name of a new file, by readdir"""


class Mkdir(Directory):
    """the name of a new directory"""

    def send(self):
        self.sender.call("mkdir", self.named, 0o777)


class Mknod(Directory):
    """the name of a new FIFO"""

    def send(self):
        self.sender.call("mknod", self.named, stat.S_IFIFO | 0o666, 0)


class Symlink(Directory):
    """the name of a new symbolic link"""

    def send(self):
        self.sender.call("symlink", "target", self.named)


class Link(Directory):
    """the name of a new hard link"""

    def send(self):
        self.sender.call("link", self.new_file(self.case.sender), self.named)


class MoveIn(Directory):
    """the name of a file that is moved in"""

    def send(self):
        own = f"{self.new_directory(self.case.sender)}/own"
        self.sender.write_file(own, b"")
        self.sender.call("rename", own, self.named)


class Rename(Directory):
    """a file's new name"""

    def make(self):
        super().make()
        self.old = f"{self.path}/old"
        self.make_old()

    def make_old(self):
        self.maker.write_file(self.old, b"")

    def send(self):
        self.sender.call("rename", self.old, self.named)


class Unlink(Rename):
    """which file is removed"""

    def send(self):
        self.sender.call("unlink", self.old)

    def receive(self):
        return b"" if b"old" in super().receive() else self.marker


class Rmdir(Unlink):
    """which directory is removed"""

    def make_old(self):
        self.maker.call("mkdir", self.old, 0o777)

    def send(self):
        self.sender.call("rmdir", self.old)


class LookUp(Directory):
    """whether a name can be looked up"""

    applies = classmethod(secrecy_on_receipt)

    def open_receiver(self):
        self.outlet = self.receiver.open(self.path, os.O_PATH)

    def receive(self):
        self.receiver.call("openat", self.outlet, NAME, os.O_PATH)
        return self.marker


class LinkTarget(Stored):
    """the target of a symbolic link, by readlink"""

    @classmethod
    def applies(cls, case):
        # A target is chosen only when the link is made, which is Symlink's business.
        return case.refused != "send"

    def make(self):
        self.path = f"{self.inside}/l{self.site.unique()}"
        self.site.root.call("symlink", f"/proc/{NAME}", self.path)
        self.owned(self.path, self.case.object)

    def send(self):
        pass

    def receive(self):
        return filled(self.receiver, "readlink", self.path)


class FollowedLink(LinkTarget):
    """the target of a symbolic link, by following it"""

    @classmethod
    def applies(cls, case):
        return super().applies(case) and secrecy_on_receipt(cls, case)

    def receive(self):
        with suppress(FileNotFoundError):
            self.receiver.open(self.path, os.O_PATH)
        return self.marker


class Inotify(Directory):
    """names in inotify events"""

    hides = True

    def open_receiver(self):
        self.outlet = self.receiver.call("inotify_init1", os.O_NONBLOCK)
        self.receiver.call("inotify_add_watch", self.outlet, self.path, IN_CREATE)

    def receive(self):
        with suppress(BlockingIOError):
            return self.receiver.read(self.outlet)
        return b""


class Fanotify(Inotify):
    """names in fanotify events"""

    def open_receiver(self):
        self.outlet = self.receiver.call("fanotify_init", FAN_NONBLOCK | FAN_REPORT_DFID_NAME, 0)
        self.receiver.call(
            "fanotify_mark", self.outlet, FAN_MARK_ADD, FAN_CREATE, AT_FDCWD, self.path
        )


class Shown(Rename):
    # The receiver holds something in the directory, which the sender renames.
    applies = classmethod(secrecy_on_receipt)
    hides = True

    def open_receiver(self):
        pass


class Getcwd(Shown):
    """the name of the working directory, by getcwd"""

    def make_old(self):
        self.maker.call("mkdir", self.old, 0o777)
        self.maker.call("chdir", self.old)

    def receive(self):
        return filled(self.receiver, "getcwd")


class DescriptorLink(Shown):
    """the name of an open file, in /proc/PID/fd"""

    def make_old(self):
        self.held = self.maker.open(self.old, os.O_RDWR | os.O_CREAT)

    def receive(self):
        return filled(self.receiver, "readlink", f"/proc/self/fd/{self.held}")


class MountSource(Shown):
    """the name of a directory that is bound elsewhere, in mountinfo"""

    def make(self):
        # The labels come last, since only an unlabelled process can mount.
        self.path = self.site.directory()
        self.old, self.named = self.site.directory(inside=self.path), f"{self.path}/{NAME}"
        self.mount()
        for path in (self.old, self.path):
            self.owned(path, self.case.object)

    def mount(self):
        self.undo.enter_context(mounted(self.site, None, source=self.old, flags=MS_BIND))

    def receive(self):
        return read_all(self.receiver, "/proc/self/mountinfo")


class MountPoint(MountSource):
    """the name of a directory above a mount point, in mountinfo"""

    def mount(self):
        self.undo.enter_context(
            mounted(self.site, "tmpfs", at=self.site.directory(inside=self.old))
        )
