# SPDX-License-Identifier: Apache-2.0
"""A command's connection to a box's keeper, which it starts if need be."""

import fcntl
import json
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from citadel_vm import qemu
from citadel_vm.agent import NUMBER, Agent, Command, GuestStopped, Message, Sink, pack_message
from citadel_vm.host import Error
from citadel_vm.users import ROOT, User

from . import places, shown
from .folder import Folder, open_lock
from .settings import Settings
from .text import escape_lines, tell, warn

KEEP = "--keep"
# A package manager changes at least one of these.
SYSTEM = ("/etc", "/opt", "/usr/bin", "/usr/lib", "/usr/local/bin", "/var/lib/dpkg/status")
KEEPER_PATH = "/usr/bin:/bin:/usr/local/bin"
POLL_SECONDS = 0.05
CONSOLE_LINES = 15
MAX_ANSWER = 96 << 20


def _at_socket(folder: Folder, line: socket.socket, *, listen: bool) -> None:
    """By a descriptor, since a socket's path can have only 107 bytes."""
    fd = os.open(folder.path, os.O_PATH)
    try:
        if listen:
            (folder.path / "socket").unlink(missing_ok=True)
            line.bind(f"/proc/self/fd/{fd}/socket")
            line.listen()
        else:
            line.connect(f"/proc/self/fd/{fd}/socket")
    finally:
        os.close(fd)


def _connect(folder: Folder) -> socket.socket | None:
    line = socket.socket(socket.AF_UNIX)
    try:
        _at_socket(folder, line, listen=False)
    except (FileNotFoundError, ConnectionRefusedError):
        line.close()
        return None
    return line


def _await_stop(folder: Folder) -> int:
    """Returns the lock that a running box holds."""
    fd = open_lock(folder.running)
    fcntl.flock(fd, fcntl.LOCK_EX)
    return fd


def stop(folder: Folder) -> None:
    """A keeper that does not listen is just starting, or on its way out."""
    while folder.is_held(folder.running):
        if line := _connect(folder):
            with line, suppress(ConnectionError):
                line.sendall(pack_message(Message.SHUT_DOWN, 0, b""))
                while line.recv(4096):
                    pass
            # The lock may be that of the next keeper by now.
            return
        time.sleep(POLL_SECONDS)


def _description(settings: Settings) -> dict[str, object]:
    """A running box must be started again if any of this changes."""
    own = (*shown.PROGRAMS.values(), places.PROGRAMS / "agent", places.kernel())
    files = filter(os.path.isfile, settings.read_only)
    return {
        "--memory, --cpus, --disk or --ro": [
            *(settings.memory, settings.cpus, settings.disk, settings.read_only)
        ],
        "--in below /opt": any(places.overlap(path, "/opt") for path in settings.marks),
        "Citadel's programs": [*map(shown.stamp_of, own)],
        "system": [*map(shown.stamp_of, (*SYSTEM, *files))],
    }


def _make_way(folder: Folder, settings: Settings) -> None:
    """Stop a box that was started otherwise than it would be now."""
    if not folder.is_held(folder.running):
        return
    started = {}
    with suppress(FileNotFoundError, ValueError, TypeError):
        started = dict(json.loads((folder.path / "started.json").read_text()))
    changed = [name for name, now in _description(settings).items() if started.get(name) != now]
    if changed and not folder.is_held(folder.users):
        _check_host(settings)
        stop(folder)
    elif changed and changed != ["system"]:
        raise Error(
            f"the box must restart for a change of {changed[0]}, but is in use;"
            f" wait for its runs, or end them with 'citadel box stop {folder.name}'"
        )


def _check_host(settings: Settings) -> None:
    if not places.kernel().is_file():
        raise Error(f"there is no kernel for boxes at {places.kernel()}; 'make box' builds it")
    if not shutil.which(qemu.PROGRAM, path=KEEPER_PATH):
        raise Error(f"a box needs {qemu.PROGRAM}, which Debian has in the package qemu-system-x86")
    totals = re.findall(r"^(?:Mem|Swap)Total: *(\d+)", Path("/proc/meminfo").read_text(), re.M)
    if settings.memory >> 10 > (most := sum(map(int, totals))):
        raise Error(f"this machine has {most >> 10}M of memory and swap; give a smaller --memory")


def _tell_of_host(folder: Folder, settings: Settings) -> None:
    if "/opt" not in shown.program_folders(folder, settings) and os.path.isdir("/opt"):
        warn("the box is not shown /opt, which holds private files; use --ro for parts of it")
    if not settings.told_of_emulation and not qemu.kvm_works():
        settings.told_of_emulation = True
        tell("KVM does not work here, so this box is emulated, and many times slower")


def _make_disk(folder: Folder, settings: Settings) -> None:
    if not folder.disk.exists():
        if settings.owned:
            raise Error(f"{folder.disk} is missing; 'citadel box remove' ends the box")
        qemu.make_disk(folder.disk, f"{settings.disk >> 10}k")
        settings.grown = settings.disk
    if folder.disk.stat().st_size < settings.disk:
        os.truncate(folder.disk, settings.disk)


def _start_keeper(folder: Folder, settings: Settings) -> None:
    _check_host(settings)
    running = _await_stop(folder)
    _tell_of_host(folder, settings)
    _make_disk(folder, settings)
    folder.save(settings)
    (folder.path / "started.json").write_text(json.dumps(_description(settings)))
    with socket.socket(socket.AF_UNIX) as listener, folder.console.open("wb") as console:
        _at_socket(folder, listener, listen=True)
        # It outlives this command, so it gets none of its streams, variables or folder.
        subprocess.Popen(
            [places.HELPERS / "citadel-box", KEEP, folder.path, str(listener.fileno())],
            stdin=running,
            stdout=console,
            stderr=console,
            pass_fds=[listener.fileno()],
            cwd="/",
            env={
                "PATH": KEEPER_PATH,
                "CITADEL_BOX_KERNEL": str(places.kernel()),
            },
            start_new_session=True,
        )
    os.close(running)


class Link:
    """Make it with the folder locked. The box stays up until this process ends."""

    def __init__(self, folder: Folder, settings: Settings) -> None:
        self._folder = folder
        _make_way(folder, settings)
        fcntl.flock(open_lock(folder.users), fcntl.LOCK_SH)
        # The keeper may be just about to stop.
        if not self._join():
            # A suspended command from before the box stopped may still hold the old lock.
            folder.users.unlink()
            fcntl.flock(open_lock(folder.users), fcntl.LOCK_SH)
            _start_keeper(folder, settings)
            if not self._join():
                # The keeper writes the console as it ends.
                os.close(_await_stop(folder))
                last = map(escape_lines, folder.console.read_bytes().splitlines()[-CONSOLE_LINES:])
                raise Error("\n".join(("the box did not start:", *last)))
        folder.save(settings)
        for port in settings.ports:
            self.agent.send(Message.ACCEPT, 0, NUMBER.pack(port))

    def _join(self) -> bool:
        if not (line := _connect(self._folder)):
            return False
        self.agent = Agent(line, self._explain_stop, lambda text: tell(text.decode()))
        with suppress(GuestStopped):
            return self.agent.wait_for(lambda: self.agent.greeted, None)
        return False

    def _explain_stop(self) -> str:
        return f"the box has stopped; if you did not stop it, see {self._folder.console}"

    def as_root(
        self, arguments: Sequence[str], given: bytes = b"", *, check: bool = True, user: User = ROOT
    ) -> bytes:
        """Run an unlabelled command in the box, and return its output."""
        output, errors = bytearray(), bytearray()

        def keeper_of(kept: bytearray) -> Sink:
            return lambda data: kept.extend(data[: MAX_ANSWER - len(kept)])

        command = Command(arguments, user, "/", {"PATH": places.PATH}, None, paced=True)
        process = self.agent.spawn(command, keeper_of(output), keeper_of(errors))
        process.write(given, None)
        process.close_stdin()
        if process.wait(None).status and check:
            raise failure_of(errors)
        return bytes(output)


def failure_of(errors: bytes | bytearray) -> Error:
    """For what a command in the box said when it failed."""
    text = escape_lines(bytes(errors[-4096:])).strip().removeprefix("citadel: ")
    return Error(f"in the box: {text or 'a helper was killed, perhaps for lack of memory'}")
