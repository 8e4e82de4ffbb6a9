# SPDX-License-Identifier: Apache-2.0
"""A Debian machine that boots as a server does: from UEFI firmware, which chooses what to start."""

import os
import re
import shutil
import time
from pathlib import Path

from . import debian, qemu
from .agent import TimeoutExpired
from .host import Error
from .machine import PATIENCE, Machine
from .options import Options
from .tpm import Tpm

# This build enforces Secure Boot once it has a platform key. The empty variables have none.
FIRMWARE = Path("/usr/share/OVMF/OVMF_CODE_4M.secboot.fd")
EMPTY_VARIABLES = FIRMWARE.with_name("OVMF_VARS_4M.fd")
# All that lasts from one boot to the next. Without the TPM's folder, the machine gets a new TPM.
STATE = ("disk.img", "data.img", "variables.fd")
TPM_STATE = "tpm"
# In MiB, on the first disk: the EFI system partition, /boot and the root.
PARTITION_STARTS = (1, 385, 641)
PASSPHRASE = "for the disks"
PASSPHRASE_PROMPT = r"Please unlock disk \S+: "
SYSTEMD_GREETING = r"Welcome to \S*Debian"
# On a busy host, timers are erratic and the machine can stand still for a minute.
KERNEL_ARGUMENTS = ("console=ttyS0", "loglevel=5", "no_timer_check", "tsc=reliable", "nosoftlockup")
# Emulated, AVX is slow, and so are the defences that Linux turns on for an Intel processor.
# Gramine needs XSAVE, which QEMU emulates only along with XSAVEOPT.
PROCESSOR = "qemu64,+aes,+pclmulqdq,+popcnt,+rdrand,+ssse3,+sse4.1,+sse4.2,+xsave,+xsaveopt"
POLL_SECONDS = 0.2


def copy_state(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    qemu.run_tool("cp", "--sparse=always", *(source / name for name in STATE), target)
    shutil.rmtree(target / TPM_STATE, ignore_errors=True)
    if (source / TPM_STATE).exists():
        shutil.copytree(source / TPM_STATE, target / TPM_STATE)


class Server(Machine):
    """Its folder must hold the files of STATE. It has a TPM, and its console a keyboard."""

    _tpm: Tpm | None = None
    _began = 0  # where this boot's part of the console begins
    _heard = 0

    def power_on(self, *arguments: str) -> None:
        """Start the firmware, and wait for nothing."""
        self.power_off()
        self._began = self._heard = len(self.console.text())
        if not (self._folder / "keyboard.in").exists():
            os.mkfifo(self._folder / "keyboard.in")
            (self._folder / "keyboard.out").symlink_to(os.devnull)
        self._power_on(lambda port: [*self._hardware(port), *self._start_tpm(), *arguments])

    def power_off(self) -> None:
        super().power_off()
        if self._tpm:
            self._tpm.close()
            self._tpm = None

    def start(self, *arguments: str) -> None:
        """Boot, give each disk its passphrase, and return once commands can be run."""
        self.power_on(*arguments)
        while re.search(PASSPHRASE_PROMPT, self.expect(f"{PASSPHRASE_PROMPT}|{SYSTEMD_GREETING}")):
            self.type(PASSPHRASE)
        self._await_agent()

    def shown(self) -> str:
        """What the console has shown in this boot."""
        return self.console.text()[self._began :]

    def expect(self, pattern: str) -> str:
        """Take what the console shows, up to and including the next match."""
        deadline = time.monotonic() + PATIENCE
        while True:
            was_running, unread = self.running, self.console.text()[self._heard :]
            if found := re.search(pattern, unread):
                self._heard += found.end()
                return unread[: found.end()]
            if not was_running:
                raise Error(f"no {pattern!r} on the console, and {self._explain_stop()}")
            if time.monotonic() > deadline:
                raise TimeoutExpired(f"no {pattern!r} on the console:\n{self.console.tail()}")
            time.sleep(POLL_SECONDS)

    def type(self, line: str) -> None:
        with (self._folder / "keyboard.in").open("r+b", buffering=0) as keyboard:
            keyboard.write(f"{line}\r".encode())

    def _hardware(self, port: int) -> list[str]:
        def path(file: Path) -> str:
            return str(file.absolute()).replace(",", ",,")

        program, *bare = qemu.bare_machine(
            Options(cpus=1), image=Path(), arguments=(), console=self.console.path, port=port
        )
        for option in ("-kernel", "-append", "-cpu"):
            del bare[bare.index(option) : bare.index(option) + 2]
        keyboard, log = path(self._folder / "keyboard"), path(self.console.path)
        console = f"pipe,id=console,path={keyboard},logfile={log},logappend=on"
        return [
            program,
            *(console if word.startswith("file,id=console,") else word for word in bare),
            *("-cpu", PROCESSOR, "-machine", "smm=on"),
            *("-global", "driver=cfi.pflash01,property=secure,value=on"),
            *("-drive", f"if=pflash,format=raw,readonly=on,file={FIRMWARE}"),
            *("-drive", f"if=pflash,format=raw,file={path(self._folder / 'variables.fd')}"),
        ]

    def _start_tpm(self) -> list[str]:
        self._tpm = Tpm(self._folder / TPM_STATE)
        return self._tpm.qemu_arguments()

    def _inherited(self) -> list[int]:
        return [self._tpm.fileno()] if self._tpm else []

    def _drives(self) -> list[str]:
        return [*qemu.drive(self.disk), *qemu.drive(self._folder / "data.img")]

    def _was_unmounted(self) -> bool:
        """By /boot, since the root may be encrypted."""
        return debian.was_unmounted(Path(f"{self.disk}?offset={PARTITION_STARTS[1] << 20}"))
