# SPDX-License-Identifier: Apache-2.0
"""A box's only way to the network: connections that the agent accepts, and the host dials on.

The gateway in the box has judged each already. It is judged again here, by the policy that is on
the host, so that a job which has broken the box's kernel still reaches only what rows name.
"""

import ipaddress
import json
import re
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from functools import cache, partial

from citadel_vm.agent import Agent
from citadel_vm.host import Error
from citadel_vm.streams import in_background

from .connection import Connection, Stream
from .folder import Folder, save_file
from .judge import Judge, Place, Refused
from .shown import stamp_of

# Where the gateway asks for names. To a run such an address is a made-up one, so none gets there.
PROXY = ("240.0.0.1", 1)
REQUEST = re.compile(rb"CONNECT ([\w.-]{1,254}):(\d{1,5}) HTTP/1\.1\r\n(?:[^\r\n]+\r\n)*\r\n")
MAX_REQUEST = 4096
# Each connection and each port takes one of the agent's 256 places, and runs need the rest.
MAX_CONNECTIONS = 192
MAX_PORTS_EVER = 40
MAX_REFUSALS = 32
DIAL_SECONDS = 10
STALL_SECONDS = 10
# For rows that have an `until`.
REJUDGE_SECONDS = 60


class Dialer:
    def __init__(self, folder: Folder, agent: Agent) -> None:
        self._folder, self._agent = folder, agent
        self._judge = Judge(folder.bundle)
        # One is held for as long as a connection has threads or a socket here, or the box has it.
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._ports: set[int] = set()
        self._open: dict[Stream, Place] = {}
        self._refusals: deque[dict[str, object]] = deque(maxlen=MAX_REFUSALS)
        self._noting = threading.Lock()
        self.listen(PROXY[1])
        in_background(self._cut_what_is_revoked)

    def listen(self, port: int) -> None:
        """The box listens there before it gets any later message."""
        if port in self._ports:
            return
        if len(self._ports) > MAX_PORTS_EVER:
            problem = f"rows have named over {MAX_PORTS_EVER} ports since the box started; stop it"
            self._note(Place(port, "", "*"), problem)
            return
        self._ports.add(port)
        in_background(partial(self._accept, port, Connection(self._agent, port)))

    def _accept(self, port: int, connection: Connection) -> None:
        while True:
            try:
                address = ipaddress.IPv6Address(connection.read())
            except (ConnectionResetError, ValueError):
                # The agent has no room for another just now, or the port is in use.
                connection.close()
                time.sleep(1)
            else:
                while not self._slots.acquire(timeout=1):
                    self._cut_what_is_stalled()
                place = Place(port, "", str(address.ipv4_mapped or address))
                in_background(partial(self._serve, connection, place))
            connection = Connection(self._agent, port)

    def _serve(self, connection: Connection, place: Place) -> None:
        try:
            with suppress(OSError):
                is_for_a_name = (place.address, place.port) == PROXY
                self._carry(connection, _read_request(connection) if is_for_a_name else place)
        finally:
            connection.close()
            self._slots.release()

    def _carry(self, connection: Connection, place: Place) -> None:
        def answer(status: str) -> None:
            if place.name:
                connection.write(f"HTTP/1.1 {status}\r\n\r\n".encode())

        policy = self._policy_now()
        try:
            server, place = self._dial(place)
        except (Error, OSError) as error:
            self._note(place, str(error))
            answer("403 Forbidden" if isinstance(error, Refused) else "502 Bad Gateway")
            return
        with server:
            stream = Stream(connection, server)
            answer("200 OK")
            self._open[stream] = place
            try:
                # A change while it dialled may have been dealt with already, without this one.
                if policy != self._policy_now() and not self._is_still_allowed(place):
                    stream.cut()
                stream.carry()
            finally:
                del self._open[stream]

    def _dial(self, place: Place) -> tuple[socket.socket, Place]:
        def at(address: str) -> tuple[socket.socket, Place]:
            server = socket.create_connection((address, place.port), DIAL_SECONDS)
            return server, place._replace(address=address)

        *others, last = self._judge.addresses(place)
        for address in others:
            with suppress(OSError):
                return at(address)
        return at(last)

    def _note(self, place: Place, problem: str) -> None:
        """For `citadel box why`. The box is told nothing of the host's network."""
        address = f"[{place.address}]" if ":" in place.address else place.address
        name = f"host:{place.name}" if place.name else f"connect:{address}"
        entry = {
            "time": int(time.time()),
            "destination": f"{name}:{place.port}",
            "problem": problem,
        }
        with self._noting, suppress(OSError):
            if entry not in self._refusals:
                self._refusals.append(entry)
                save_file(self._folder.refused, json.dumps(list(self._refusals)).encode())

    def _cut_what_is_stalled(self) -> None:
        """Else servers that never close or never read would end the box's network."""
        for stream, place in self._open.copy().items():
            if stream.stalled_for() > STALL_SECONDS:
                self._note(place, f"its server had stalled, and {MAX_CONNECTIONS} were open")
                stream.cut()

    def _policy_now(self) -> object:
        return stamp_of(self._folder.bundle), time.monotonic() // REJUDGE_SECONDS

    def _is_still_allowed(self, place: Place) -> bool:
        try:
            self._judge.check(place)
        except Error as error:
            self._note(place, str(error))
            return False
        return True

    def _cut_what_is_revoked(self) -> None:
        judged = None
        while True:
            time.sleep(1)
            if (policy := self._policy_now()) != judged:
                judged, is_allowed = policy, cache(self._is_still_allowed)
                for stream, place in self._open.copy().items():
                    if not is_allowed(place):
                        stream.cut()


def _read_request(connection: Connection) -> Place:
    request = b""
    while not request.endswith(b"\r\n\r\n") and len(request) < MAX_REQUEST:
        if not (chunk := connection.read()):
            break
        request += chunk
    if not (asked := REQUEST.fullmatch(request)):
        raise ConnectionResetError
    return Place(int(asked[2]), asked[1].decode().lower())
