# SPDX-License-Identifier: Apache-2.0
"""A box's only way to the network: connections that the agent accepts, and the host dials on.

The gateway in the box has judged each already. It is judged again here, by the policy that is on
the host, so that a job which has broken the box's kernel still reaches only what rows name.
"""

import ipaddress
import json
import re
import socket
import struct
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue

from citadel_vm.agent import MAX_CHUNK, NUMBER, Agent, Message
from citadel_vm.host import Error
from citadel_vm.streams import in_background

from . import places
from .folder import Folder, save_file
from .shown import stamp_of

# Where the gateway asks for names. To a run such an address is a made-up one, so none gets there.
PROXY = ("240.0.0.1", 1)
REQUEST = re.compile(rb"CONNECT ([\w.-]{1,254}):(\d{1,5}) HTTP/1\.1\r\n(?:[^\r\n]+\r\n)*\r\n")
MAX_REQUEST = 4096
MAX_CONNECTIONS = 192
MAX_QUEUED = 16
MAX_ADDRESSES = 32
MAX_REFUSALS = 32
DIAL_SECONDS = 10
# For rows that have an `until`.
REJUDGE_SECONDS = 60


@dataclass(frozen=True)
class Place:
    port: int
    # Empty for an address that a `connect:` row names.
    name: str
    address: str = ""


class Refused(Error):
    """The policy does not allow it."""


class Connection:
    """The box's side."""

    def __init__(self, agent: Agent, port: int, slots: threading.Semaphore) -> None:
        self._agent, self._slots = agent, slots
        # None comes last.
        self._incoming: SimpleQueue[bytes | None] = SimpleQueue()
        self._taken: SimpleQueue[bool] = SimpleQueue()
        self._ended = False
        self._number = agent.attach(self)
        self._send(Message.ACCEPT, NUMBER.pack(port))

    def _send(self, kind: Message, payload: bytes) -> None:
        self._agent.send(kind, self._number, payload)

    def deliver(self, kind: Message, payload: bytes) -> None:
        if kind == Message.EXITED:
            self._slots.release()
        if self._ended:
            return
        if kind == Message.EXITED or max(self._incoming.qsize(), self._taken.qsize()) > MAX_QUEUED:
            self._ended = True
            self._incoming.put(None)
            self._taken.put(False)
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
        self._send(Message.STDIN, chunk)
        if chunk and not self._taken.get():
            raise ConnectionResetError

    def reset(self) -> None:
        self._send(Message.SIGNAL, NUMBER.pack(0))


def _abort(server: socket.socket) -> None:
    """Drop what has not been sent, and wake the threads that use it."""
    with suppress(OSError):
        server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        server.shutdown(socket.SHUT_RDWR)


class Dialer:
    def __init__(self, folder: Folder, agent: Agent) -> None:
        self._folder, self._agent = folder, agent
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._ports: set[int] = set()
        self._open: dict[socket.socket, tuple[Place, Connection]] = {}
        self._refusals: deque[dict[str, object]] = deque(maxlen=MAX_REFUSALS)
        self._noting = threading.Lock()
        self.listen(PROXY[1])
        in_background(self._cut_what_is_revoked)

    def listen(self, port: int) -> None:
        """The box listens there before it gets any later message."""
        if port not in self._ports:
            self._ports.add(port)
            self._slots.release()
            in_background(partial(self._accept, port, self._await(port)))

    def _await(self, port: int) -> Connection:
        self._slots.acquire()
        return Connection(self._agent, port, self._slots)

    def _accept(self, port: int, connection: Connection) -> None:
        while True:
            try:
                address = ipaddress.IPv6Address(connection.read())
                place = Place(port, "", str(address.ipv4_mapped or address))
                in_background(partial(self._serve, connection, place))
            except (ConnectionResetError, ValueError):
                # The agent has no room for another just now.
                time.sleep(1)
            connection = self._await(port)

    def _judge(self, place: Place, *addresses: str) -> list[str]:
        command = [places.PROGRAMS / "judge", self._folder.bundle, str(place.port), place.name]
        result = subprocess.run([*map(str, command), *addresses], capture_output=True, check=False)
        if result.returncode:
            raise Refused("no row allows it")
        return result.stdout.decode().split()

    def _addresses(self, place: Place) -> list[str]:
        """A name is looked up only once it is known to be allowed."""
        found = self._judge(place) if place.name else [place.address]
        if not found:
            answers = socket.getaddrinfo(place.name.encode(), None, type=socket.SOCK_STREAM)
            found = [str(answer[4][0]) for answer in answers[:MAX_ADDRESSES]]
        if allowed := self._judge(place, *found):
            return allowed
        if place.name:
            raise Refused(
                f"it is at {found[0]}, which is not public, and no row of hosts allows that"
            )
        raise Refused("no row allows it")

    def _dial(self, place: Place) -> tuple[socket.socket, Place]:
        *others, last = self._addresses(place)
        for address in others:
            with suppress(OSError):
                server = socket.create_connection((address, place.port), DIAL_SECONDS)
                return server, Place(place.port, place.name, address)
        server = socket.create_connection((last, place.port), DIAL_SECONDS)
        return server, Place(place.port, place.name, last)

    def _note(self, place: Place, problem: str) -> None:
        """For `citadel box why`. The box is told nothing of the host's network."""
        name = f"host:{place.name}" if place.name else f"connect:{place.address}"
        entry = {
            "time": int(time.time()),
            "destination": f"{name}:{place.port}",
            "problem": problem,
        }
        with self._noting, suppress(OSError):
            if entry not in self._refusals:
                self._refusals.append(entry)
                save_file(self._folder.refused, json.dumps(list(self._refusals)).encode())

    def _serve(self, connection: Connection, place: Place) -> None:
        try:
            if (place.address, place.port) == PROXY:
                place = _read_request(connection)
            try:
                server, place = self._dial(place)
            except (Refused, OSError) as error:
                self._note(place, str(error))
                if place.name:
                    status = "403 Forbidden" if isinstance(error, Refused) else "502 Bad Gateway"
                    connection.write(f"HTTP/1.1 {status}\r\n\r\n".encode())
                raise ConnectionResetError from None
            with server:
                self._carry(connection, server, place)
        except OSError:
            connection.reset()

    def _carry(self, connection: Connection, server: socket.socket, place: Place) -> None:
        def pull() -> None:
            try:
                while chunk := server.recv(MAX_CHUNK):
                    connection.write(chunk)
                connection.write(b"")
            except (OSError, Error):
                with suppress(Error):
                    connection.reset()

        server.settimeout(None)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if place.name:
            connection.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self._open[server] = (place, connection)
        pulling = threading.Thread(target=pull, daemon=True)
        pulling.start()
        try:
            while chunk := connection.read():
                # What a server said before it stopped reading must still arrive.
                with suppress(BrokenPipeError, ConnectionResetError):
                    server.sendall(chunk)
            with suppress(OSError):
                server.shutdown(socket.SHUT_WR)
        except OSError:
            _abort(server)
            raise
        finally:
            pulling.join()
            del self._open[server]

    def _cut_what_is_revoked(self) -> None:
        judged = None
        while True:
            time.sleep(1)
            state = (stamp_of(self._folder.bundle), time.monotonic() // REJUDGE_SECONDS)
            if state == judged:
                continue
            judged, verdicts = state, {}
            for server, (place, connection) in self._open.copy().items():
                if place not in verdicts:
                    verdicts[place] = False
                    with suppress(Refused, OSError):
                        verdicts[place] = bool(self._judge(place, place.address))
                if not verdicts[place]:
                    connection.reset()
                    _abort(server)


def _read_request(connection: Connection) -> Place:
    request = b""
    while not request.endswith(b"\r\n\r\n") and len(request) < MAX_REQUEST:
        if not (chunk := connection.read()):
            break
        request += chunk
    if not (asked := REQUEST.fullmatch(request)):
        raise ConnectionResetError
    return Place(int(asked[2]), asked[1].decode().lower())
