# SPDX-License-Identifier: Apache-2.0
"""A box's folder on the host. docs/internals/box.md lists what is in it."""

import fcntl
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from citadel_vm.host import Error

from . import places
from .settings import Settings
from .text import tell

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")


def save_file(path: Path, content: bytes) -> None:
    """After a crash the file is either as it was or as it is to be."""
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.rename(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def open_lock(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def try_lock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        self.settings = path / "box.json"
        self.disk = path / "disk.img"
        self.key = path / "owner.key"
        self.policy = path / "policy.sql"
        self.bundle = path / "policy.bundle"
        self.log = path / "log"
        self.refused = path / "refused.json"
        self.last_run = path / "last-run"
        self.console = path / "console"
        # The keeper and QEMU hold a lock on the first, and each of its clients on the last.
        self.running = path / "running"
        self.users = path / "users"

    @classmethod
    def named(cls, name: str) -> "Folder":
        if not NAME.fullmatch(name):
            raise Error(f"'{name}' cannot name a box: use up to 63 letters, digits and ._-")
        return cls(places.boxes() / name)

    def must_exist(self) -> None:
        if not self.path.is_dir():
            raise Error(f"there is no box '{self.name}'; 'citadel box list' names those there are")

    def load(self) -> Settings:
        self.must_exist()
        try:
            settings = Settings.load(self.settings.read_bytes())
        except FileNotFoundError:
            raise Error(f"{self.settings} is missing; 'citadel box remove' ends the box") from None
        except ValueError as error:
            raise Error(f"{self.settings} {error}") from None
        if settings.account.uid != os.getuid():
            raise Error(f"the box '{self.name}' belongs to the user {settings.account.name}")
        return settings

    def save(self, settings: Settings) -> None:
        content = settings.dump()
        if not self.settings.exists() or self.settings.read_bytes() != content:
            save_file(self.settings, content)

    def is_held(self, lock: Path) -> bool:
        # So that two who ask at once do not take each other for the keeper.
        kind = fcntl.LOCK_SH if lock == self.running else fcntl.LOCK_EX
        try:
            with lock.open("r+b") as file:
                return not try_lock(file.fileno(), kind)
        except FileNotFoundError:
            return False

    def is_in_use(self) -> bool:
        """A suspended command may hold its lock long after the box has stopped."""
        return self.is_held(self.running) and self.is_held(self.users)

    @contextmanager
    def locked(self, *, create: bool = False) -> Iterator[None]:
        """One command at a time may start the box, or change its settings or files."""
        while True:
            if create:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.must_exist()
            fd = os.open(self.path, os.O_RDONLY)
            try:
                self._wait_for_lock(fd)
                # The command that had the lock may have removed the box.
                if os.fstat(fd).st_nlink:
                    yield
                    return
            finally:
                os.close(fd)

    def _wait_for_lock(self, fd: int) -> None:
        if try_lock(fd):
            return
        notice = threading.Timer(10, tell, [f"waiting for another command on '{self.name}'"])
        notice.start()
        try:
            fcntl.flock(fd, fcntl.LOCK_EX)
        finally:
            notice.cancel()
