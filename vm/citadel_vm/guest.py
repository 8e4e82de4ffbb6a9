# SPDX-License-Identifier: Apache-2.0
"""A running guest, as vm/run, the tests, the demo and the benchmarks use it."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from . import apparmor, layout, monitor, qemu
from .agent import Agent, Command, Process, Sink
from .commands import CommandLine, Commands, arguments_of
from .console import Console
from .host import BUILD, CHECKOUT, Error
from .modular import Modular
from .options import Options
from .tpm import Tpm, with_low_initramfs
from .users import Accounts

BOOT_TIMEOUT = 180.0
TEST_PROGRAMS = BUILD / "tests"
# Debian's programs come before any that the host has installed by hand.
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"


class Guest(Commands):
    """Boots when it is made. close(), or leaving a "with" block, ends it."""

    def __init__(self, image: Path, options: Options) -> None:
        self.image = image
        self.modular = Modular.around(image)
        self.options = self.modular.fit(options) if self.modular else options
        self.monitor = monitor.Monitor(self, monitor.choose_host(options.monitor))
        self._accounts = Accounts()
        self._scratch = tempfile.TemporaryDirectory(prefix="citadel-guest-")
        self._folder = Path(self._scratch.name)
        # Open, so that the guest can reboot even after the image has left the cache.
        self._image = image.open("rb")
        self._qemu: subprocess.Popen[bytes] | None = None
        self._tpm: Tpm | None = None
        self.console = Console(self._folder / "console")
        try:
            self.boot()
        except BaseException:
            self._discard()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return self._qemu is not None and not self._agent.stopped

    @property
    def closed(self) -> bool:
        return self._image.closed

    def spawn(
        self,
        command: CommandLine,
        *,
        user: str | int = "root",
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
        terminal: os.terminal_size | None = None,
        stdout: Sink | None = None,
        stderr: Sink | None = None,
    ) -> Process:
        """Start a command in the background, on pipes or on a terminal of the given size."""
        account = self._accounts.find(user)
        environment = {
            "PATH": ":".join(map(str, (*layout.PROGRAM_FOLDERS, TEST_PROGRAMS, SYSTEM_PATH))),
            "HOME": account.home,
            "USER": account.name,
            "LOGNAME": account.name,
            "LANG": "C.UTF-8",
            **(env or {}),
        }
        folder = str(cwd or CHECKOUT)
        request = Command(arguments_of(command), account, folder, environment, terminal)
        return self._agent.spawn(request, stdout, stderr)

    def boot(self) -> None:
        """Boot a guest that is off, on the disks that it had."""
        if self.running:
            raise Error("the guest is already running")
        self.power_off()
        self._start_qemu()
        try:
            if not self._agent.wait_for(lambda: self._agent.greeted, BOOT_TIMEOUT):
                raise Error(f"the guest did not boot:\n{self.console.tail()}")
        finally:
            self.console.check()
        if self.options.early_programs:
            return
        if self.options.port:
            self.run(self.options.port.set_up_command())
        if (
            self.modular
            and self.options.apparmor_profile
            and "apparmor" in self.options.lsm.split(",")
        ):
            apparmor.load_profile(self, apparmor.EVERYTHING)
        if self.options.has_citadel and self.options.start_monitor:
            self.monitor.start()
            self.monitor.provision()

    def power_off(self) -> None:
        """Cut the power: what the guest has not written to its disks is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._qemu = None
        if self._tpm:
            self._tpm.close()
            self._tpm = None

    def shut_down(self) -> None:
        """Stop the monitor and write everything out, then cut the power."""
        if self.running:
            self.monitor.stop()
            self.run(["sync"])
        self.power_off()

    def reboot(self) -> None:
        """Shut down, if the guest is running, and boot."""
        self.shut_down()
        self.boot()

    def close(self) -> None:
        """End the guest for good. Raises any report of the kernel's that is still unseen."""
        if self.closed:
            return
        try:
            if self.options.disks:
                self.shut_down()
            self.console.check()
        finally:
            self._discard()

    def _discard(self) -> None:
        self.power_off()
        self._image.close()
        self._scratch.cleanup()

    def _start_qemu(self) -> None:
        disks = self.options.disks or self._folder
        qemu.make_disks(disks, self.options.file_system)
        files = {f"/etc/{name}": text for name, text in self._accounts.files().items()}
        files[monitor.LAUNCHER] = self.monitor.launcher()
        revealed = (CHECKOUT, *self.monitor.host_paths(), *self.options.reveal)
        if self.modular and apparmor.FOLDER.exists():
            revealed = (*revealed, apparmor.FOLDER)
        initramfs = self._folder / "initramfs"
        initramfs.write_bytes(layout.initramfs(files, revealed, self.options, self.modular))

        ours, theirs = socket.socketpair()
        command = qemu.command_line(
            self.options,
            image=Path(f"/proc/self/fd/{self._image.fileno()}"),
            initramfs=initramfs,
            disks=disks,
            console=self.console.path,
            port=theirs.fileno(),
        )
        with theirs, (self._folder / "qemu").open("wb") as log:
            if self.options.tpm:
                self._tpm = Tpm(disks / "tpm")
                command = with_low_initramfs(command, self.options.memory)
                command += self._tpm.qemu_arguments()
            inherited = (theirs, self._image, self._tpm, self.options.port)
            self._qemu = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[each.fileno() for each in inherited if each],
                start_new_session=True,  # Ctrl-C is for us, so that we can shut down in order
            )
        self._agent = Agent(ours, self._explain_stop)

    def _explain_stop(self) -> str:
        if self._qemu:
            with suppress(OSError):
                complaints = (self._folder / "qemu").read_text(errors="replace")
                return f"the guest has stopped:\n{self.console.tail()}\n{complaints}".rstrip()
        return "the guest is off"
