# SPDX-License-Identifier: Apache-2.0
"""swtpm behind a character device, for programs on the host. Tests can stand in between."""

import os
import select
import socket
import struct
import subprocess
import threading
import tty

# Command codes.
DEFINE, UNDEFINE, EXTEND, READ, FLUSH, START_SESSION = 0x12A, 0x122, 0x136, 0x14E, 0x165, 0x176


def code_of(message):
    return int.from_bytes(message[6:10])


def receive(read):
    message = b""
    while len(message) < max(6, int.from_bytes(message[2:6])):
        if not (piece := read(4096)):
            raise EOFError
        message += piece
    return message


class SoftwareTpm:
    """`between(command, send)` gives each response; the usual one is `send(command)`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.between = None
        self.commands = []
        self._lock = threading.Lock()
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.device = os.ttyname(self._slave)
        self._stop, self._stopper = os.pipe()
        self._power_on()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _power_on(self):
        self._socket, theirs = socket.socketpair()
        with theirs:
            flags = "--flags=not-need-init,startup-clear"
            self._process = subprocess.Popen(
                [
                    "swtpm",
                    "chardev",
                    "--tpm2",
                    "--tpmstate=dir=.",
                    flags,
                    f"--fd={theirs.fileno()}",
                ],
                cwd=self.folder,
                pass_fds=[theirs.fileno()],
            )

    def _power_off(self):
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def send(self, command):
        with self._lock:
            self.commands.append(command)
            self._socket.sendall(command)
            return receive(self._socket.recv)

    def _serve(self):
        while self._stop not in select.select([self._master, self._stop], [], [])[0]:
            command = receive(lambda size: os.read(self._master, size))
            between = self.between
            if response := between(command, self.send) if between else self.send(command):
                os.write(self._master, response)

    def cut_power(self):
        """And bring it back. Whoever was using it must have gone."""
        # This is answered only once swtpm has started, and has finished with its files.
        self.send(struct.pack(">HIIH", 0x8001, 12, 0x17B, 1))
        with self._lock:
            self._power_off()
            self._power_on()
        while select.select([self._slave], [], [], 0)[0]:
            os.read(self._slave, 4096)

    def count(self, code):
        return sum(code_of(command) == code for command in self.commands)

    def tool(self, name, *arguments, check=True):
        """Runs one of tpm2-tools, as root on the host could."""
        command = [f"tpm2_{name}", f"--tcti=device:{self.device}", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=check)

    def close(self):
        os.close(self._stopper)
        self._thread.join()
        self._power_off()
        for descriptor in (self._stop, self._master, self._slave):
            os.close(descriptor)
