# SPDX-License-Identifier: Apache-2.0
"""Carries one connection between a box and a server. Neither of them need behave."""

import select
import socket
import struct
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from citadel_vm.agent import MAX_CHUNK, NUMBER, Agent, Message
from citadel_vm.host import Error

# Pacing keeps an honest box far below this.
MAX_QUEUED = 16
RESET_ON_CLOSE, FLUSH_ON_CLOSE = struct.pack("ii", 1, 0), struct.pack("ii", 0, 0)
# A waiting sender looks for a cut. Waking it by shutdown() would show the server a clean end.
POLL_MILLISECONDS = 1000


class Connection:
    """The box's side: the next connection that the agent accepts on a port."""

    def __init__(self, agent: Agent, port: int) -> None:
        self._agent = agent
        # None comes last.
        self._incoming: SimpleQueue[bytes | None] = SimpleQueue()
        self._taken: SimpleQueue[bool] = SimpleQueue()
        self._ended = False
        self._forgotten = threading.Event()
        self._number = agent.attach(self)
        self._send(Message.ACCEPT, NUMBER.pack(port))

    def _send(self, kind: Message, payload: bytes) -> None:
        self._agent.send(kind, self._number, payload)

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self._incoming.put(None)
            self._taken.put(False)

    def deliver(self, kind: Message, payload: bytes) -> None:
        if kind == Message.EXITED:
            self._end()
            self._forgotten.set()
        elif self._ended or max(self._incoming.qsize(), self._taken.qsize()) > MAX_QUEUED:
            self._end()
        elif kind == Message.STDIN_TAKEN:
            self._taken.put(any(payload))
        elif kind in (Message.ACCEPTED, Message.STDOUT):
            self._incoming.put(payload)

    def read(self) -> bytes:
        """The first thing read is the address that was connected to."""
        if (chunk := self._incoming.get()) is None:
            raise ConnectionResetError
        self._send(Message.OUTPUT_TAKEN, NUMBER.pack(1))
        return chunk

    def write(self, chunk: bytes) -> None:
        """An empty chunk ends this direction."""
        if self._ended:
            raise ConnectionResetError
        self._send(Message.STDIN, chunk)
        if chunk and not self._taken.get():
            raise ConnectionResetError

    def reset(self) -> None:
        """Reading and writing end, whether or not the box obeys."""
        self._end()
        with suppress(Error):
            self._send(Message.SIGNAL, NUMBER.pack(0))

    def close(self) -> None:
        """Returns once the agent has dropped it. One that has ended both ways loses nothing."""
        self.reset()
        self._forgotten.wait()


class Stream:
    """A connection and its server. Neither takes one that was cut short for one that is whole."""

    def __init__(self, box: Connection, server: socket.socket) -> None:
        self._box, self._server = box, server
        self._is_cut = False
        self._awaits_box = True
        self._last_moved = time.monotonic()
        # Only one call learns of the server's reset. If that is send(), recv() sees a clean end.
        self._sending, self._was_reset = threading.Lock(), False
        server.settimeout(None)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self._room = select.poll()
        self._room.register(server, select.POLLOUT)

    def stalled_for(self) -> float:
        """Seconds spent waiting for the server, in which the agent does not see the job go."""
        return 0 if self._awaits_box else time.monotonic() - self._last_moved

    def cut(self) -> None:
        """Any thread may call it."""
        self._is_cut = True
        self._box.reset()
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RD)

    def carry(self) -> None:
        """Returns when both directions have ended. The caller then closes both sides."""
        pulling = threading.Thread(target=self._pull, daemon=True)
        pulling.start()
        try:
            self._push(pulling)
        except (OSError, Error):
            self.cut()
        pulling.join()
        if not self._is_cut:
            self._server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, FLUSH_ON_CLOSE)

    def _pull(self) -> None:
        try:
            while chunk := self._server.recv(MAX_CHUNK):
                self._box.write(chunk)
                self._last_moved = time.monotonic()
            with self._sending:
                if self._was_reset:
                    raise ConnectionResetError
            self._box.write(b"")
        except (OSError, Error):
            self.cut()

    def _push(self, pulling: threading.Thread) -> None:
        while chunk := self._read():
            # What a server said before it stopped reading must still arrive.
            if not self._send(chunk) and not pulling.is_alive():
                raise ConnectionResetError
        if not self._is_cut:
            with suppress(OSError):
                self._server.shutdown(socket.SHUT_WR)

    def _read(self) -> bytes:
        self._awaits_box = True
        chunk = self._box.read()
        self._last_moved, self._awaits_box = time.monotonic(), False
        return chunk

    def _send(self, chunk: bytes) -> bool:
        """Returns False if the server has gone."""
        while chunk and not self._is_cut:
            if not self._room.poll(POLL_MILLISECONDS):
                continue
            with self._sending:
                try:
                    chunk = chunk[self._server.send(chunk, socket.MSG_DONTWAIT) :]
                    self._last_moved = time.monotonic()
                except BlockingIOError:
                    pass
                except OSError as error:
                    self._was_reset |= not isinstance(error, BrokenPipeError)
                    return False
        return True
