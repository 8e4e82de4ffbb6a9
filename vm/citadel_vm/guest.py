# SPDX-License-Identifier: Apache-2.0
"""A running guest, as vm/run, the tests, the demo and the benchmarks use it."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from . import layout, monitor, qemu
from .agent import DEFAULT_TIMEOUT, Agent, Command, Process, Result, Sink, TimeoutExpired, encode
from .console import Console
from .host import BUILD, CHECKOUT, Error
from .options import Options
from .users import Accounts

BOOT_TIMEOUT = 180.0
TEST_PROGRAMS = BUILD / "tests"
# Debian's programs come before any that the host has installed by hand.
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"

# A string is for the shell; a sequence is executed as it stands.
CommandLine = str | Sequence[str | Path | int]


class Guest:
    """Boots when it is made. close(), or leaving a "with" block, ends it."""

    def __init__(self, image: Path, options: Options) -> None:
        self.options = options
        self.monitor = monitor.Monitor(self, monitor.choose_host(options.monitor))
        self._accounts = Accounts()
        self._scratch = tempfile.TemporaryDirectory(prefix="citadel-guest-")
        self._folder = Path(self._scratch.name)
        # Open, so that the guest can reboot even after the image has left the cache.
        self._image = image.open("rb")
        self._qemu: subprocess.Popen[bytes] | None = None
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
        cwd: str | Path = CHECKOUT,
        env: Mapping[str, str] | None = None,
        terminal: os.terminal_size | None = None,
        stdout: Sink | None = None,
        stderr: Sink | None = None,
    ) -> Process:
        """Start a command in the background, on pipes or on a terminal of the given size."""
        arguments = ["sh", "-c", command] if isinstance(command, str) else [*map(str, command)]
        account = self._accounts.find(user)
        environment = {
            "PATH": ":".join(map(str, (*layout.PROGRAM_FOLDERS, TEST_PROGRAMS, SYSTEM_PATH))),
            "HOME": account.home,
            "USER": account.name,
            "LOGNAME": account.name,
            "LANG": "C.UTF-8",
            **(env or {}),
        }
        request = Command(arguments, account, str(cwd), environment, terminal)
        return self._agent.spawn(request, stdout, stderr)

    def run(
        self,
        command: CommandLine,
        *,
        user: str | int = "root",
        input: str | bytes = b"",
        check: bool = True,
        timeout: float | None = DEFAULT_TIMEOUT,
        cwd: str | Path = CHECKOUT,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a command to its end. Unless check is false, it has to succeed."""
        process = self.spawn(command, user=user, cwd=cwd, env=env)
        try:
            process.write(input, timeout)
            process.close_stdin()
            result = process.wait(timeout)
        except TimeoutExpired:
            process.kill()
            raise
        finally:
            self.console.check()
        return result.check() if check else result

    def write(
        self, path: str | Path, content: str | bytes, *, user: str | int = "root", mode: int = 0
    ) -> None:
        """Write a file as an unlabelled process, in a folder that exists."""
        script = 'cat >"$0"' + (f' && chmod {mode:o} "$0"' if mode else "")
        self.run(["sh", "-c", script, path], user=user, input=content)

    def read(self, path: str | Path, *, user: str | int = "root") -> bytes:
        """Read a file as an unlabelled process."""
        return encode(self.run(["cat", "--", path], user=user).stdout)

    def wait_for_port(self, port: int) -> None:
        """Wait until something listens on this TCP port, without connecting to it."""
        listener = f"^ *[0-9]+: [0-9A-F]+:{port:04X} [0:]+ 0A "
        self.run(f"until grep -qE '{listener}' /proc/net/tcp /proc/net/tcp6; do sleep 0.05; done")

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
        if self.options.has_citadel and self.options.start_monitor:
            self.monitor.start()
            self.monitor.provision()

    def power_off(self) -> None:
        """Cut the power: what the guest has not written to its disks is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._qemu = None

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
        qemu.make_disks(disks)
        files = {f"/etc/{name}": text for name, text in self._accounts.files().items()}
        files[monitor.LAUNCHER] = self.monitor.launcher()
        revealed = (CHECKOUT, *self.monitor.host_paths(), *self.options.reveal)
        initramfs = self._folder / "initramfs"
        initramfs.write_bytes(layout.initramfs(files, revealed, host_tmp=self.options.host_tmp))

        ours, theirs = socket.socketpair()
        with theirs, (self._folder / "qemu").open("wb") as log:
            self._qemu = subprocess.Popen(
                qemu.command_line(
                    self.options,
                    image=Path(f"/proc/self/fd/{self._image.fileno()}"),
                    initramfs=initramfs,
                    disks=disks,
                    console=self.console.path,
                    port=theirs.fileno(),
                ),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno(), self._image.fileno()],
                start_new_session=True,  # Ctrl-C is for us, so that we can shut down in order
            )
        self._agent = Agent(ours, self._explain_stop)

    def _explain_stop(self) -> str:
        if self._qemu:
            with suppress(OSError):
                complaints = (self._folder / "qemu").read_text(errors="replace")
                return f"the guest has stopped:\n{self.console.tail()}\n{complaints}".rstrip()
        return "the guest is off"
