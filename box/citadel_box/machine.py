# SPDX-License-Identifier: Apache-2.0
"""A box's virtual machine, with the monitor and the gateway in it."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from citadel_vm import qemu
from citadel_vm.agent import Agent, Command, GuestStopped, Process, TimeoutExpired
from citadel_vm.host import Error
from citadel_vm.options import Options
from citadel_vm.streams import in_background
from citadel_vm.users import ROOT

from . import places, shown
from .dialer import PROXY
from .folder import Folder
from .settings import Settings

# Only what has hung takes this long, even under emulation on a busy host.
PATIENCE = 180.0
STOP_PATIENCE = 30.0
CONSOLE_CHUNKS, CONSOLE_CHUNK = 256, 1024

KERNEL_ARGUMENTS = (
    "loglevel=5",
    "lsm=lockdown,landlock,citadel",
    "lockdown=confidentiality",
    "citadel.hardened=1",
    "citadel.trust_fs=9p",
)
SANDBOX = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
ENVIRONMENT = {
    "PATH": places.PATH,
    "CITADEL_GATEWAY_PROXY": f"http://{PROXY[0]}:{PROXY[1]}",
    "CITADEL_GATEWAY_PROXY_NAMES": "all",
}
MONITOR = ("citadel-monitor", "--state", places.MONITOR_STATE)
# Once the device is open, a run waits for the gateway. No account has that user's number.
GATEWAY = (
    *("sh", "-ec"),
    "exec <>/dev/citadel-gateway; echo 'gateway: ready'; ulimit -n 16384;"
    " exec setpriv --reuid=61000 --regid=61000 --clear-groups --no-new-privs"
    " --inh-caps=+net_bind_service --ambient-caps=+net_bind_service citadel-gateway",
)


def _command_line(folder: Folder, settings: Settings, port: int, console: int) -> list[str]:
    shares = enumerate(shown.shares(folder, settings))
    machine = qemu.bare_machine(
        Options(cpus=settings.cpus, memory=settings.memory >> 20),
        image=places.kernel(),
        arguments=(*KERNEL_ARGUMENTS, f"hostname={folder.name}"),
        console=Path(f"/proc/self/fd/{console}"),
        port=port,
    )
    return [
        *("setpriv", "--pdeathsig=KILL", "--no-new-privs", *machine),
        *("-sandbox", SANDBOX, "-device", "virtio-rng-pci"),
        *qemu.lasting_drive(folder.disk),
        *(word for at, share in shares for word in qemu.share(Path(share.source), f"share{at}")),
    ]


class Machine:
    """Make it on the main thread: QEMU is killed when the thread that started it ends."""

    def __init__(self, folder: Folder, settings: Settings, notify: Callable[[str], None]) -> None:
        # The guest could print for ever, so only the last of it is kept.
        self._console: deque[bytes] = deque(maxlen=CONSOLE_CHUNKS)
        self._stopping = False
        self._services: dict[tuple[str, ...], Process] = {}
        shown.fill_given(folder, settings)
        self._port, their_port = socket.socketpair()
        control, their_control = socket.socketpair()
        printed, console = os.pipe()
        initramfs = os.memfd_create("initramfs")
        os.write(initramfs, shown.initramfs(folder, settings))
        passed = [their_port.detach(), their_control.detach(), console, initramfs]
        self._qemu = subprocess.Popen(
            [
                *_command_line(folder, settings, passed[0], console),
                *("-chardev", f"socket,id=control,fd={passed[1]}", "-mon", "control,mode=control"),
                *("-initrd", f"/proc/self/fd/{initramfs}"),
            ],
            stdout=console,
            stderr=console,
            pass_fds=passed,
        )
        for fd in passed:
            os.close(fd)
        self._reader = threading.Thread(target=self._read_console, args=[printed], daemon=True)
        self._reader.start()
        in_background(lambda: _resume_when_there_is_room(control.makefile("rwb", 0), notify))
        self.agent = Agent(self._port, lambda: "the box's kernel or QEMU has ended")

    def _read_console(self, fd: int) -> None:
        while chunk := os.read(fd, CONSOLE_CHUNK):
            if self._console and len(self._console[-1]) < CONSOLE_CHUNK:
                self._console[-1] += chunk
            else:
                self._console.append(chunk)

    def start_services(self) -> None:
        if not self.agent.wait_for(lambda: self.agent.greeted, PATIENCE):
            raise Error("the box did not boot")
        events = [self._start_service(arguments) for arguments in (MONITOR, GATEWAY)]
        for event in events:
            if not event.wait(PATIENCE) or self._stopping:
                raise Error("the box's monitor or gateway did not start")

    def _start_service(self, arguments: tuple[str, ...]) -> threading.Event:
        settled = threading.Event()

        def note(text: bytes) -> None:
            self._console.append(text[: 2 * CONSOLE_CHUNK])
            if b": ready" in text or b": waiting" in text:
                settled.set()

        def keep_running() -> None:
            with suppress(GuestStopped):
                while not self._stopping:
                    command = Command(arguments, ROOT, "/", ENVIRONMENT, None)
                    self._services[arguments] = self.agent.spawn(command, note, note)
                    self._services[arguments].wait(None)
                    if not settled.is_set():
                        break
                    time.sleep(1)
            self._stopping = True
            settled.set()

        in_background(keep_running)
        return settled

    def stop(self) -> bytes:
        """Returns the last that was printed. The agent syncs the disk when its port is closed."""
        self._stopping = True
        # Until it has greeted us, it has nothing to lose and does not notice a closed port.
        deadline = threading.Timer(STOP_PATIENCE if self.agent.greeted else 0, self._qemu.kill)
        deadline.start()
        with suppress(GuestStopped, TimeoutExpired):
            if monitor := self._services.get(MONITOR):
                monitor.kill(signal.SIGTERM)
                monitor.wait(STOP_PATIENCE)
        with suppress(OSError):
            self._port.shutdown(socket.SHUT_RDWR)
        self._qemu.wait()
        deadline.cancel()
        self._reader.join()
        return b"".join(self._console)


def _resume_when_there_is_room(control: socket.SocketIO, notify: Callable[[str], None]) -> None:
    """QEMU pauses the guest rather than fail a write, so a full disk on the host loses nothing."""
    told = 0.0
    with suppress(OSError):
        control.write(b'{"execute": "qmp_capabilities"}')
        for line in control:
            if json.loads(line).get("event") == "STOP":
                if not told or time.monotonic() - told > 60:
                    told = time.monotonic()
                    notify("the disk that holds the box is full; the box waits until there is room")
                time.sleep(1)
                control.write(b'{"execute": "cont"}')
