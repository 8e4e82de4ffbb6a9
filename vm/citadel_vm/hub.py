# SPDX-License-Identifier: Apache-2.0
"""An Ethernet that joins guests and reaches nothing else. Each cable is a pair of UNIX sockets."""

import random
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from .host import Error

DEVICE = "eth0"
MAX_PORTS = 254
MAX_FRAME = 1 << 16
# What does not fit in a guest's queue is dropped, as by any switch.
QUEUE_BYTES = 4 << 20
MAX_RECORDED_FRAMES = 200_000


class Port:
    """A guest's place on the link, which it keeps when it reboots. See Options.port."""

    def __init__(self, number: int) -> None:
        self.address = f"192.0.2.{number}"
        self.mac = bytes((0x52, 0x54, 0, 0, 0, number))
        self.is_cut = False
        self.hub_end, self._guest_end = socket.socketpair(type=socket.SOCK_DGRAM)
        self.hub_end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, QUEUE_BYTES)

    def fileno(self) -> int:
        """The descriptor that QEMU must inherit."""
        return self._guest_end.fileno()

    def qemu_arguments(self) -> list[str]:
        return [
            *("-netdev", f"socket,id=link,fd={self.fileno()}"),
            *("-device", f"virtio-net-pci,netdev=link,romfile=,mac={self.mac.hex(':')}"),
        ]

    def set_up_command(self) -> str:
        return f"ip address add {self.address}/24 dev {DEVICE} && ip link set {DEVICE} up"

    def deliver(self, frame: bytes) -> None:
        with suppress(BlockingIOError):
            self.hub_end.send(frame, socket.MSG_DONTWAIT)

    def close(self) -> None:
        self.hub_end.close()
        self._guest_end.close()


class Hub:
    """Carries frames until close(), or until a "with" block is left."""

    def __init__(self, ports: int) -> None:
        if not 0 < ports <= MAX_PORTS:
            raise Error(f"a hub has from 1 to {MAX_PORTS} ports")
        self.ports = [Port(number + 1) for number in range(ports)]
        self.dropped = 0  # by losing()
        self._loss = 0.0
        self._random = random.Random(0)
        self._records: list[list[bytes]] = []
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop.close()
        self._thread.join()
        self._stopped.close()
        for port in self.ports:
            port.close()

    @contextmanager
    def recording(self) -> Iterator[list[bytes]]:
        """Gives a list that grows by each frame that a guest sends, even one that is dropped."""
        frames: list[bytes] = []
        self._records = [*self._records, frames]
        try:
            yield frames
        finally:
            self._records = [other for other in self._records if other is not frames]
        if len(frames) >= MAX_RECORDED_FRAMES:
            raise Error(f"only the first {MAX_RECORDED_FRAMES} frames were recorded")

    @contextmanager
    def partition(self, port: Port) -> Iterator[None]:
        """Nothing reaches that guest meanwhile, or leaves it."""
        port.is_cut = True
        try:
            yield
        finally:
            port.is_cut = False

    @contextmanager
    def losing(self, share: float) -> Iterator[None]:
        """Each frame is dropped with this probability meanwhile."""
        self._loss = share
        try:
            yield
        finally:
            self._loss = 0.0

    def send(self, frame: bytes, source: Port | None = None) -> None:
        """Deliver a frame to the guest that it is addressed to, or else to all the others."""
        for port in [port for port in self.ports if frame.startswith(port.mac)] or self.ports:
            if port is not source and not port.is_cut:
                port.deliver(frame)

    def _carry(self) -> None:
        ports = {port.hub_end: port for port in self.ports}
        while self._stopped not in (ready := select.select([*ports, self._stopped], [], [])[0]):
            for end in ready:
                frame = end.recv(MAX_FRAME)
                for frames in self._records:
                    if len(frames) < MAX_RECORDED_FRAMES:
                        frames.append(frame)
                if self._random.random() < self._loss:
                    self.dropped += 1
                elif not ports[end].is_cut:
                    self.send(frame, ports[end])
