# SPDX-License-Identifier: Apache-2.0
"""A Debian machine that runs from its own disk, and sees nothing of the host's."""

import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from . import debian, qemu
from .agent import Agent, Command, Process, TimeoutExpired
from .commands import CommandLine, Commands, arguments_of
from .console import Console
from .host import Error
from .hub import Port
from .options import Options
from .terminal import Terminal
from .users import ROOT

# Only what has hung takes this long, even under emulation on a busy host.
PATIENCE = 600.0
KERNEL_ARGUMENTS = ("root=/dev/vda", "ro", "systemd.show_status=yes")


class Machine(Commands):
    """Its disk and console are in a folder. It is off until boot()."""

    slowness = 10

    def __init__(self, folder: Path, link: Port | None = None) -> None:
        """Without a link to a Hub it has no network device."""
        self.link = link
        self.disk = folder / "disk.img"
        self.console = Console(folder / "console")
        self._folder = folder
        self._qemu: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._qemu is not None and self._qemu.poll() is None

    def spawn(
        self,
        command: CommandLine,
        *,
        user: str | int = "root",
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start a command, by default in the user's home. This is no login."""
        settings = (f"{name}={value}" for name, value in {"LANG": "C.UTF-8", **(env or {})}.items())
        become = ("setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env")
        folder = str(cwd or (ROOT.home if user == ROOT.name else f"/home/{user}"))
        arguments = [*become, "env", *settings, *arguments_of(command)]
        return self._agent.spawn(Command(arguments, ROOT, folder, {}, None), None, None)

    def boot(self, image: Path, *arguments: str) -> None:
        """Boot a kernel of the host's, and return once commands can be run."""
        self._power_on(
            lambda port: qemu.bare_machine(
                Options(cpus=1),
                image=image,
                arguments=(*KERNEL_ARGUMENTS, *arguments),
                console=self.console.path,
                port=port,
            )
        )
        self._await_agent()

    def _power_on(self, command_for: Callable[[int], Sequence[str]]) -> None:
        """Takes QEMU's command line, as a function of the descriptor of the agent's port."""
        self.power_off()
        port, their_port = socket.socketpair()
        line, their_line = socket.socketpair()
        machine = command_for(their_port.fileno())
        serial = ("-chardev", f"socket,id=line,fd={their_line.fileno()}", "-serial", "chardev:line")
        devices = (*serial, *self._drives(), *(self.link.qemu_arguments() if self.link else ()))
        cables = [each.fileno() for each in (their_port, their_line, self.link) if each]
        with their_port, their_line, (self._folder / "qemu").open("wb") as log:
            # Unlike the guest's init, systemd would carry on if we were killed.
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *machine, *devices],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[*cables, *self._inherited()],
            )
        self.terminal = Terminal(line, PATIENCE)
        self._agent = Agent(port, self._explain_stop)

    def _drives(self) -> list[str]:
        return qemu.drive(self.disk)

    def _inherited(self) -> list[int]:
        """More descriptors that QEMU's command line names."""
        return []

    def _await_agent(self) -> None:
        try:
            if not self._agent.wait_for(lambda: self._agent.greeted, PATIENCE):
                raise Error(f"the machine did not boot:\n{self.console.tail()}")
        finally:
            self.console.check()

    def boot_installed(self, release: str, *arguments: str) -> None:
        """Do a boot loader's job: boot the kernel that is in the disk's /boot."""
        image = self._folder / "vmlinuz"
        debian.copy_out(self.disk, f"/boot/vmlinuz-{release}", image)
        self.boot(image, *arguments)

    def shut_down(self, verb: str = "poweroff") -> None:
        """Have systemd power off or reboot. Either way the machine is then off."""
        self.spawn(["systemctl", verb])
        self.await_halt()

    def await_halt(self) -> None:
        """Wait for a shutdown, which must be an orderly one."""
        try:
            if self._qemu:
                self._qemu.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise TimeoutExpired(f"the machine did not shut down:\n{self.console.tail()}") from None
        finally:
            self.power_off()
            self.console.check()
        if "] reboot: " not in self.console.tail(3) or not self._was_unmounted():
            raise Error(f"the machine stopped without unmounting its disk:\n{self.console.tail()}")

    def _was_unmounted(self) -> bool:
        return debian.was_unmounted(self.disk)

    def power_off(self) -> None:
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._qemu = None
            self.terminal.close()

    def _explain_stop(self) -> str:
        complaints = (self._folder / "qemu").read_text(errors="replace")
        return f"the machine has stopped:\n{self.console.tail()}\n{complaints}".rstrip()
