# SPDX-License-Identifier: Apache-2.0
"""A software TPM, swtpm, for one run of QEMU."""

import socket
import subprocess
from pathlib import Path

from .host import Error

PROGRAM = "swtpm"


def with_low_initramfs(command: list[str], memory: int) -> list[str]:
    """QEMU's command line, changed to load the initramfs in the middle of this many MiB.

    -initrd puts it at the top, over the BIOS's tables once those include a TPM's event log.
    """
    changed, position = [*command], command.index("-initrd")
    initramfs, address = command[position + 1], min(memory // 2, 1024) << 20
    loader = f"loader,force-raw=on,addr={address},file={initramfs.replace(',', ',,')}"
    changed[position : position + 2] = ["-device", loader]
    # A kernel that chooses its own place does so before it has read initrdmem=.
    where = f"nokaslr initrdmem={address},{Path(initramfs).stat().st_size}"
    position = command.index("-append") + 1
    changed[position] = f"{where} {command[position]}"
    return changed


class Tpm:
    """What it keeps across a power cut is in a folder. It is on until close()."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._channel, theirs = socket.socketpair()
        control = f"--ctrl=type=unixio,clientfd={theirs.fileno()}"
        options = ("--tpm2", "--tpmstate=dir=.", "--log=file=log,truncate", "--terminate", control)
        try:
            with theirs:
                # Its options cannot quote a path, so it is started in the folder.
                self._process = subprocess.Popen(
                    [PROGRAM, "socket", *options],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        except FileNotFoundError:
            self._channel.close()
            raise Error(f"a guest with a TPM needs {PROGRAM}; install it") from None

    def fileno(self) -> int:
        """What QEMU must inherit."""
        return self._channel.fileno()

    def qemu_arguments(self) -> list[str]:
        return [
            *("-chardev", f"socket,id=tpm,fd={self.fileno()}"),
            *("-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm"),
        ]

    def close(self) -> None:
        """Cut its power. It gets no TPM2_Shutdown, but finishes writing its own file."""
        self._channel.close()
        self._process.terminate()
        self._process.wait()
